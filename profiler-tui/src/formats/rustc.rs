//! rustc's `-Zself-profile` files, with the definitions of its makers' `measureme` crate.
//!
//! Pages of three streams are interleaved: events, string data and a string index. The walk over
//! pages and strings is done here because `decodeme`'s panics or overflows its stack on damage.

use std::io::{BufReader, Read, Seek, Write};

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;
use measureme::event_id::SEPARATOR_BYTE;
use measureme::file_header::{CURRENT_FILE_FORMAT_VERSION, FILE_HEADER_SIZE, FILE_MAGIC_TOP_LEVEL};
use measureme::rustc::{ARTIFACT_SIZE_EVENT_KIND, GENERIC_ACTIVITY_EVENT_KIND, QUERY_EVENT_KIND};
use measureme::stringtable::{METADATA_STRING_ID, STRING_REF_TAG, TERMINATOR};
use measureme::{PageTag, RawEvent, StringId};
use serde::Deserialize;
use tempfile::SpooledTempFile;

use super::import::{self, Item, Span, Timeline, What};
use super::{Format, Input};
use crate::texts::Text;

const PAGE_HEADER_BYTES: u64 = 5;
/// Events wait for the strings, which come last. More than this many bytes of them wait on disk.
const EVENT_BYTES_IN_MEMORY: usize = 8 << 20;
/// A string may splice in others. These bound that, and so end cycles.
const MAX_STRING_PARTS: usize = 1024;
const MAX_STRING_BYTES: usize = 1 << 20;
const UNKNOWN: &str = "<unknown>";

pub(super) const FORMAT: Format = Format {
    recognizes: |start| start.starts_with(FILE_MAGIC_TOP_LEVEL),
    open: |input| import::run(input, read),
};

#[derive(Default, Deserialize)]
struct Metadata {
    start_time: i64,
    process_id: u64,
    cmd: String,
    counter: Option<Counter>,
}

#[derive(Deserialize)]
struct Counter {
    name: String,
}

struct Strings {
    data: Vec<u8>,
    index: HashMap<u64, u64>,
}

fn read(input: Input, timeline: &mut Timeline) -> Result<()> {
    let (events, strings) = read_pages(input, timeline)?;
    let metadata = serde_json::from_str(&strings.get(StringId::new(METADATA_STRING_ID))?);
    timeline.damage.cut |= metadata.is_err();
    let Metadata { start_time, process_id: pid, cmd, counter } = metadata.unwrap_or_default();
    if let Some(Counter { name }) = counter.filter(|counter| counter.name != "wall-time") {
        bail!("it measures {name} and not time; leave out -Zself-profile-counter");
    }
    (timeline.origin_ns, timeline.children_first) = (start_time, true);
    let process = timeline.process(pid)?;
    (process.name, process.command) = ("rustc".into(), cmd.trim_end().into());

    let (mut events, mut bytes) = (BufReader::new(events), [0; size_of::<RawEvent>()]);
    let (mut names, mut sums) = (HashMap::default(), HashMap::<Text, u64>::default());
    let mut latest_ns = 0;
    while events.read_exact(&mut bytes).is_ok() {
        let event = RawEvent::deserialize(&bytes);
        if event.is_instant() {
            continue;
        }
        // An index entry is one run of a query; all runs of it may share one string.
        let key = (event.event_kind.as_u64(), strings.address(event.event_id.to_string_id()));
        let (name, function) = match names.get(&key) {
            Some(&known) => known,
            None => *names.entry(key).or_insert(strings.describe(&event, timeline)?),
        };
        if event.is_integer() {
            let sum = sums.entry(name).or_default();
            *sum = sum.saturating_add(event.value());
            continue;
        }
        let (time_ns, order) = (event.start_value() as i64, timeline.next_order());
        let end_ns = time_ns.max(event.end_value() as i64);
        latest_ns = end_ns.max(latest_ns);
        let span = Span { end_ns, end_order: order, function, ..Span::open(name) };
        let track = timeline.track(pid, event.thread_id.into(), None)?;
        timeline.add(Item { time_ns, order, track, what: What::Span(span) })?;
    }
    let track = timeline.track(pid, 0, Some("counters"))?;
    sums.into_iter().try_for_each(|(name, sum)| {
        timeline.add_point(track, latest_ns, What::Count { name, value: sum as i64 })
    })
}

/// Gives the event stream, past its header, and the strings.
fn read_pages(mut input: Input, timeline: &mut Timeline) -> Result<(SpooledTempFile, Strings)> {
    let mut header = [0; FILE_HEADER_SIZE];
    input.read_exact(&mut header).context("the file ends in its header")?;
    let [_, _, _, _, version @ ..] = header;
    let version = u32::from_le_bytes(version);
    ensure!(
        version == CURRENT_FILE_FORMAT_VERSION,
        "it is in measureme format {version}, and zonetop reads {CURRENT_FILE_FORMAT_VERSION}"
    );

    let mut events = SpooledTempFile::new(EVENT_BYTES_IN_MEMORY);
    let (mut data, mut index, mut event_bytes) = (Vec::new(), Vec::new(), 0);
    loop {
        let mut header = Vec::new();
        input.by_ref().take(PAGE_HEADER_BYTES).read_to_end(&mut header)?;
        let [tag, a, b, c, d] = header[..] else {
            timeline.damage.cut |= !header.is_empty();
            break;
        };
        let len = u32::from_le_bytes([a, b, c, d]).into();
        let stream: &mut dyn Write = match PageTag::try_from(tag) {
            Ok(PageTag::Events) => {
                event_bytes += len;
                &mut events
            }
            Ok(PageTag::StringData) => &mut data,
            Ok(PageTag::StringIndex) => &mut index,
            Err(_) => bail!("it is damaged: a page has the unknown tag {tag}"),
        };
        timeline.damage.cut |= std::io::copy(&mut input.by_ref().take(len), stream)? < len;
    }
    timeline.damage.cut |= event_bytes == 0;
    events.seek(std::io::SeekFrom::Start(FILE_HEADER_SIZE as u64))?;
    let (words, _) = index.get(FILE_HEADER_SIZE..).unwrap_or_default().as_chunks();
    let entries = words
        .chunks_exact(2)
        .map(|pair| (u64::from_le_bytes(pair[0]), u64::from_le_bytes(pair[1])));
    Ok((events, Strings { data, index: entries.collect() }))
}

impl Strings {
    /// The phase or counter that an event stands for, and the query's key if it was recorded.
    fn describe(&self, event: &RawEvent, timeline: &mut Timeline) -> Result<(Text, Option<Text>)> {
        let (kind, id) = (self.get(event.event_kind)?, self.get(event.event_id.to_string_id())?);
        let mut parts = id.split(SEPARATOR_BYTE);
        let label = parts.next().unwrap_or_default();
        let name = match kind.as_str() {
            QUERY_EVENT_KIND | GENERIC_ACTIVITY_EVENT_KIND => label,
            ARTIFACT_SIZE_EVENT_KIND => &format!("{kind} {label}"),
            other => other,
        };
        let key = parts.next().filter(|&key| !matches!(key, "" | "()"));
        Ok((timeline.text(name), key.map(|key| timeline.text(key))))
    }

    fn address(&self, id: StringId) -> Option<u64> {
        if id.is_virtual() {
            return self.index.get(&id.as_u64()).copied();
        }
        (id != StringId::INVALID).then(|| id.to_addr().0)
    }

    fn get(&self, id: StringId) -> Result<String> {
        let start_of = |id| self.data.get(self.address(id)? as usize..);
        let (mut text, mut unread) = (Vec::new(), vec![start_of(id)]);
        for _ in 0..MAX_STRING_PARTS {
            let Some(part) = unread.pop() else {
                return Ok(String::from_utf8_lossy(&text).into_owned());
            };
            let room = MAX_STRING_BYTES.saturating_sub(text.len());
            let part = part.unwrap_or(UNKNOWN.as_bytes());
            let plain = part
                .iter()
                .take(room)
                .take_while(|&&byte| byte != TERMINATOR && byte != STRING_REF_TAG);
            let (plain, rest) = part.split_at(plain.count());
            text.extend(plain);
            if let Some((id, rest)) =
                rest.strip_prefix(&[STRING_REF_TAG]).and_then(<[u8]>::split_first_chunk)
            {
                unread.extend([Some(rest), start_of(StringId::new(u64::from_le_bytes(*id)))]);
            }
        }
        bail!("it is damaged: a string has more than {MAX_STRING_PARTS} parts")
    }
}
