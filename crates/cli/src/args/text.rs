//! The flags that settle what a text file leaves open.

use clap::{Args, ValueEnum};

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Text input")]
pub(crate) struct TextOptions {
    /// The character between cells, or "tab" [default: detected]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    pub(crate) delimiter: Option<u8>,
    /// The line that holds the column names [default: detected]
    #[arg(long, value_name = "LINE")]
    pub(crate) header_line: Option<u64>,
    /// A cell that means null, besides the empty one
    #[arg(long = "null", value_name = "TEXT", allow_hyphen_values = true)]
    pub(crate) nulls: Vec<String>,
    /// How to read a date such as 01/02/2026
    #[arg(long)]
    pub(crate) date_order: Option<DateOrder>,
    /// What stands before a number's fraction
    #[arg(long)]
    pub(crate) decimal: Option<DecimalMark>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum DateOrder {
    /// Day first
    Dmy,
    /// Month first
    Mdy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum DecimalMark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

fn delimiter(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err("expected one ASCII character, or tab".to_owned()),
    }
}
