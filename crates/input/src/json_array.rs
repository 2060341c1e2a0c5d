//! Writes a JSON array of objects as JSON Lines, in bounded memory.

use std::io::{BufRead, Write};

use rowsmith_domain::{Error, Result};

use crate::source::failure;

/// Whether a text with this `start` is an array of objects.
pub(crate) fn starts(start: &[u8]) -> bool {
    let after_bracket = start.trim_ascii_start().strip_prefix(b"[");
    after_bracket.is_some_and(|rest| rest.trim_ascii_start().starts_with(b"{"))
}

/// What comes next, outside the objects.
#[derive(Clone, Copy, PartialEq)]
enum Expected {
    Array,
    Object,
    CommaOrEnd,
    Nothing,
}

/// Copies each object of `array` to a line of its own, so that line 3 is the third object. Only the
/// array is checked here; an object is when its line is read.
pub(crate) fn write_lines(array: impl BufRead, mut lines: impl Write) -> Result<()> {
    let mut expected = Expected::Array;
    let mut objects = 0_u64;
    let mut object = Object::default();
    let broken = |objects: u64, why: &str| {
        Error::invalid(format!("after {objects} objects, the JSON array {why}"))
    };
    for byte in array.bytes() {
        let byte = byte.map_err(failure)?;
        match (expected, byte) {
            _ if object.depth > 0 => {}
            (_, b' ' | b'\t' | b'\r' | b'\n') => continue,
            (Expected::Array, b'[') | (Expected::CommaOrEnd, b',') => {
                expected = Expected::Object;
                continue;
            }
            (Expected::CommaOrEnd, b']') => {
                expected = Expected::Nothing;
                continue;
            }
            (Expected::Object, b'{') => {}
            (Expected::Nothing, _) => return Err(broken(objects, "ends, but the file goes on")),
            _ => return Err(broken(objects, "has something other than the next object")),
        }
        let is_line_end = matches!(byte, b'\r' | b'\n');
        if is_line_end && object.is_in_string {
            return Err(broken(objects, "has a line end inside a string"));
        }
        object.take(byte);
        lines.write_all(&[if is_line_end { b' ' } else { byte }]).map_err(failure)?;
        if object.depth == 0 {
            lines.write_all(b"\n").map_err(failure)?;
            objects += 1;
            expected = Expected::CommaOrEnd;
        }
    }
    if expected != Expected::Nothing {
        return Err(broken(objects, "is cut short"));
    }
    lines.flush().map_err(failure)
}

/// As much of an object's syntax as tells where it ends.
#[derive(Default)]
struct Object {
    depth: u64,
    is_in_string: bool,
    is_escaped: bool,
}

impl Object {
    fn take(&mut self, byte: u8) {
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'\\' if self.is_in_string => self.is_escaped = true,
            b'"' => self.is_in_string = !self.is_in_string,
            b'{' if !self.is_in_string => self.depth += 1,
            b'}' if !self.is_in_string => self.depth -= 1,
            _ => {}
        }
    }
}
