//! A Parquet file with a row for each span. `docs/export.md` lists the columns.

use std::sync::Arc;

use anyhow::{Context, Result};
use parquet::basic::{Compression, Encoding};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::{Directory, Exporter, Format, Options, Output, Span};
use crate::profile::Profile;
use crate::text::PATH_SEPARATOR;

pub(super) const FORMAT: Format =
    Format { name: "parquet", about: "A row for each span, for DuckDB or Spark", start };

/// A row group is written when it has this many rows, or its text this many bytes.
const GROUP_ROWS: usize = 100_000;
const GROUP_TEXT_BYTES: usize = 32 << 20;

const TEXTS: [&str; 6] = ["run", "process", "function", "path", "name", "counters"];
const NUMBERS: [&str; 15] = [
    "pid",
    "thread",
    "depth",
    "start_ns",
    "time_ns",
    "self_ns",
    "self_bytes",
    "heap_self_bytes",
    "size",
    "cpu_ns",
    "total_bytes",
    "peak_bytes",
    "high_water_bytes",
    "heap_total_bytes",
    "heap_peak_bytes",
];
const FLAGS: [&str; 2] = ["opens_function", "unfinished"];

struct Parquet<'out> {
    file: SerializedFileWriter<Output<'out>>,
    run: String,
    texts: [Column<ByteArray>; TEXTS.len()],
    numbers: [Column<i64>; NUMBERS.len()],
    flags: [Column<bool>; FLAGS.len()],
    text_bytes: usize,
}

#[derive(Default)]
struct Column<T> {
    values: Vec<T>,
    /// For each row, 1 if it has a value and 0 for null.
    presence: Vec<i16>,
}

fn start<'out>(output: Output<'out>, options: &Options) -> Result<Box<dyn Exporter + 'out>> {
    let fields = [
        TEXTS.map(|name| format!("optional binary {name} (STRING);")).concat(),
        NUMBERS.map(|name| format!("optional int64 {name};")).concat(),
        FLAGS.map(|name| format!("optional boolean {name};")).concat(),
    ];
    let schema = parse_message_type(&format!("message span {{ {} }}", fields.concat()))?;
    // Times and sizes seldom repeat, so a dictionary would only cost time.
    let properties = NUMBERS.into_iter().fold(WriterProperties::builder(), |properties, name| {
        properties
            .set_column_dictionary_enabled(name.into(), false)
            .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED)
    });
    let properties = properties.set_compression(Compression::SNAPPY).build();
    let file = SerializedFileWriter::new(output, Arc::new(schema), Arc::new(properties))?;
    let (texts, numbers, flags) = Default::default();
    Ok(Box::new(Parquet { file, run: options.run.clone(), texts, numbers, flags, text_bytes: 0 }))
}

impl<T> Column<T> {
    fn push(&mut self, value: Option<T>) {
        self.presence.push(value.is_some().into());
        self.values.extend(value);
    }
}

impl Parquet<'_> {
    fn write_group(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        macro_rules! write_columns {
            ($columns:expr, $type:ty) => {
                for Column { values, presence } in $columns.iter_mut().map(std::mem::take) {
                    let mut writer = group.next_column()?.context("the schema lacks a column")?;
                    writer.typed::<$type>().write_batch(&values, Some(&presence), None)?;
                    writer.close()?;
                }
            };
        }
        write_columns!(self.texts, ByteArrayType);
        write_columns!(self.numbers, Int64Type);
        write_columns!(self.flags, BoolType);
        group.close()?;
        self.text_bytes = 0;
        Ok(())
    }
}

impl Exporter for Parquet<'_> {
    fn end(&mut self, span: &Span, known: &Directory) -> Result<()> {
        let (run, process) = (span.run, span.process);
        let path = span.path_names(&known.texts).collect::<Vec<_>>().join(PATH_SEPARATOR);
        let counters = span.counters.iter().map(|&(name, value)| (&known.texts[name], value));
        let counters =
            (!span.counters.is_empty()).then(|| serde_json::Value::from_iter(counters).to_string());
        let texts = [
            Some(&*self.run),
            Some(&process.name),
            span.function(),
            Some(&path),
            Some(run.name),
            counters.as_deref(),
        ];
        for (column, text) in self.texts.iter_mut().zip(texts) {
            self.text_bytes += text.map_or(0, str::len);
            // Sharing the previous row's bytes saves an allocation.
            let previous =
                column.values.last().filter(|last| Some(last.data()) == text.map(str::as_bytes));
            column.push(previous.cloned().or_else(|| text.map(ByteArray::from)));
        }

        let [self_ns, self_bytes, heap_self_bytes] = span.own;
        let always = [
            process.pid,
            run.thread.number,
            run.depth as u64,
            span.start_ns,
            run.time_ns(),
            self_ns,
        ];
        let own = [
            span.has_zones().then_some(self_bytes),
            process.measures.heap.then_some(heap_self_bytes),
        ];
        let numbers =
            always.map(Some).into_iter().chain(own).chain(span.figures().map(|(_, figure)| figure));
        for (column, number) in self.numbers.iter_mut().zip(numbers) {
            column.push(number.map(|number| number as i64));
        }
        for (column, flag) in self.flags.iter_mut().zip([run.opened.is_some(), run.unfinished]) {
            column.push(Some(flag));
        }
        let is_full =
            self.flags[0].values.len() >= GROUP_ROWS || self.text_bytes >= GROUP_TEXT_BYTES;
        if is_full { self.write_group() } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>, _: &Profile, _: &Directory) -> Result<()> {
        if !self.flags[0].values.is_empty() {
            self.write_group()?;
        }
        self.file.close()?;
        Ok(())
    }
}
