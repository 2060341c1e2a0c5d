//! Writes batches in one of the formats of `scan`.

use std::error::Error as StdError;
use std::io::{BufWriter, Write};

use arrow::array::{RecordBatch, StructArray};
use arrow::datatypes::SchemaRef;
use arrow::ipc::writer::FileWriter;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use rowsmith::Result;

use super::cells::Cells;
use super::{Grid, failure};
use crate::args::Format;

/// How many rows set the widths of a table's columns.
const ROWS_TO_FIT: usize = 1000;
const ROW_GROUP_BYTES: usize = 64 << 20;

type Written<T = ()> = Result<T, Box<dyn StdError>>;

pub(crate) struct Printer<W: Write + Send>(Target<W>);

enum Target<W: Write + Send> {
    Table { out: BufWriter<W>, header: Vec<String>, held: Vec<Vec<String>>, grid: Option<Grid> },
    Delimited { out: BufWriter<W>, style: Delimited },
    Jsonl(BufWriter<W>),
    Parquet(Box<ArrowWriter<W>>),
    Arrow(Box<FileWriter<BufWriter<W>>>),
}

impl<W: Write + Send> Printer<W> {
    pub(crate) fn new(
        format: Format,
        schema: &SchemaRef,
        escape_formulas: bool,
        out: W,
    ) -> Result<Self> {
        Target::new(format, schema, escape_formulas, out)
            .map(Self)
            .map_err(|error| failure(error.as_ref()))
    }

    pub(crate) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.0.write(batch).map_err(|error| failure(error.as_ref()))
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        self.0.finish().map_err(|error| failure(error.as_ref()))
    }
}

impl<W: Write + Send> Target<W> {
    fn new(format: Format, schema: &SchemaRef, escape_formulas: bool, out: W) -> Written<Self> {
        let header: Vec<String> =
            schema.fields().iter().map(|field| field.name().clone()).collect();
        Ok(match format {
            Format::Table => {
                Self::Table { out: BufWriter::new(out), header, held: Vec::new(), grid: None }
            }
            Format::Csv | Format::Tsv => {
                let style = Delimited {
                    delimiter: if format == Format::Csv { "," } else { "\t" },
                    escape_formulas,
                };
                let mut out = BufWriter::new(out);
                let names: Vec<_> = header.into_iter().map(|name| style.cell(name, true)).collect();
                writeln!(out, "{}", names.join(style.delimiter))?;
                Self::Delimited { out, style }
            }
            Format::Jsonl => Self::Jsonl(BufWriter::new(out)),
            Format::Parquet => {
                let properties = WriterProperties::builder()
                    .set_compression(Compression::ZSTD(Default::default()))
                    .set_max_row_group_bytes(Some(ROW_GROUP_BYTES));
                Self::Parquet(
                    ArrowWriter::try_new(out, schema.clone(), Some(properties.build()))?.into(),
                )
            }
            Format::Arrow => Self::Arrow(FileWriter::try_new_buffered(out, schema)?.into()),
        })
    }

    fn write(&mut self, batch: &RecordBatch) -> Written {
        let columns = || {
            batch.columns().iter().map(|column| Cells::new(column)).collect::<Result<Vec<_>, _>>()
        };
        match self {
            Self::Table { held, .. } => {
                let columns = columns()?;
                for row in 0..batch.num_rows() {
                    let cells = columns
                        .iter()
                        .map(|cells| Ok(cells.text(row)?.unwrap_or_else(|| "null".to_owned())));
                    held.push(cells.collect::<Written<_>>()?);
                }
                self.print_held(ROWS_TO_FIT)?;
            }
            Self::Delimited { out, style } => {
                let columns = columns()?;
                for row in 0..batch.num_rows() {
                    let cells = columns.iter().map(|c| {
                        Ok(c.text(row)?
                            .map(|text| style.cell(text, c.is_text()))
                            .unwrap_or_default())
                    });
                    writeln!(out, "{}", cells.collect::<Written<Vec<_>>>()?.join(style.delimiter))?;
                }
            }
            Self::Jsonl(out) => {
                let rows = StructArray::from(batch.clone());
                let objects = Cells::new(&rows)?;
                for row in 0..batch.num_rows() {
                    writeln!(out, "{}", objects.json(row)?)?;
                }
            }
            Self::Parquet(writer) => writer.write(batch)?,
            Self::Arrow(writer) => writer.write(batch)?,
        }
        Ok(())
    }

    fn finish(&mut self) -> Written {
        self.print_held(0)?;
        match self {
            Self::Table { out, .. } | Self::Delimited { out, .. } | Self::Jsonl(out) => {
                out.flush()?
            }
            Self::Parquet(writer) => drop(writer.finish()?),
            Self::Arrow(writer) => writer.finish()?,
        }
        Ok(())
    }

    /// Prints a table's waiting rows, once there are `enough` to set its widths.
    fn print_held(&mut self, enough: usize) -> Written {
        let Self::Table { out, header, held, grid } = self else { return Ok(()) };
        if grid.is_none() && held.len() >= enough {
            writeln!(out, "{}", grid.insert(Grid::fitting(header, held)).heading(header))?;
        }
        if let Some(grid) = grid {
            held.drain(..).try_for_each(|row| writeln!(out, "{}", grid.line(&row)))?;
        }
        Ok(())
    }
}

struct Delimited {
    delimiter: &'static str,
    escape_formulas: bool,
}

impl Delimited {
    /// Quotes also keep empty text apart from null, and stop a reader from trimming spaces or
    /// detecting another delimiter.
    fn cell(&self, mut text: String, is_text: bool) -> String {
        if self.escape_formulas && is_text && text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
            text.insert(0, '\'');
        }
        let is_plain = !text.is_empty()
            && text.trim().len() == text.len()
            && !text.contains(['"', '\r', '\n', ',', ';', '\t', '|']);
        if is_plain { text } else { format!("\"{}\"", text.replace('"', "\"\"")) }
    }
}
