//! A gzipped pprof profile, with a sample type for time and for each kind of bytes measured.

use std::io::{BufWriter, Write};

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;

use super::stacks::Stacks;
use super::{Directory, Exporter, Format, Output, Span};
use crate::profile::Profile;
use crate::text::printable;

pub(super) const FORMAT: Format = Format {
    name: "pprof",
    about: "Time and bytes by stack, for go tool pprof",
    start: |output, _| Ok(Box::new(Pprof { output, stacks: Stacks::default() })),
};

/// The string table starts with these. The frames' names follow.
const FIXED_STRINGS: [&str; 6] = ["", "time", "nanoseconds", "zone_bytes", "heap_bytes", "bytes"];
const SAMPLE_TYPES: [ValueType; 3] = [
    ValueType { name: 1, unit: 2 },
    ValueType { name: 3, unit: 5 },
    ValueType { name: 4, unit: 5 },
];

struct Pprof<'out> {
    output: Output<'out>,
    stacks: Stacks,
}

impl Exporter for Pprof<'_> {
    fn end(&mut self, span: &Span, known: &Directory) -> Result<()> {
        self.stacks.add(span, known);
        Ok(())
    }

    /// Messages that follow each other merge into one, so the profile is written in pieces.
    fn finish(self: Box<Self>, profile: &Profile, _: &Directory) -> Result<()> {
        let Self { output, stacks } = *self;
        let mut output = BufWriter::new(GzEncoder::new(output, Compression::fast()));
        let mut write = |piece: Piece| output.write_all(&piece.encode_to_vec());
        let measured =
            || (0..SAMPLE_TYPES.len()).filter(|&place| place == 0 || stacks.measured[place]);
        write(Piece {
            sample_types: measured().map(|place| SAMPLE_TYPES[place]).collect(),
            strings: FIXED_STRINGS.map(String::from).into(),
            duration_ns: profile.wall_ns(),
            default_sample_type: SAMPLE_TYPES[0].name,
            ..Piece::default()
        })?;
        for (id, name) in (1..).zip(stacks.texts.iter()) {
            write(Piece {
                location: Some(Location { id, line: Some(Line { function: id }) }),
                function: Some(Function { id, name: id - 1 + FIXED_STRINGS.len() as u64 }),
                strings: vec![printable(name).into()],
                ..Piece::default()
            })?;
        }
        for (frames, costs) in stacks.iter() {
            let locations = frames.rev().map(|name| name.number() + 1).collect();
            let values = measured().map(|place| costs[place]).collect();
            write(Piece { sample: Some(Sample { locations, values }), ..Piece::default() })?;
        }
        output.into_inner().map_err(|error| error.into_error())?.finish()?;
        Ok(())
    }
}

// The fields in use of `Profile` and its parts, with the tags of pprof's `profile.proto`.

#[derive(Message)]
struct Piece {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, optional, tag = "2")]
    sample: Option<Sample>,
    #[prost(message, optional, tag = "4")]
    location: Option<Location>,
    #[prost(message, optional, tag = "5")]
    function: Option<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(uint64, tag = "10")]
    duration_ns: u64,
    #[prost(uint64, tag = "14")]
    default_sample_type: u64,
}

#[derive(Message, Clone, Copy)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    values: Vec<u64>,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(message, optional, tag = "4")]
    line: Option<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
}
