//! Refuses a schema so deep that the `parquet` crate would overflow the stack on it.

use rowsmith_domain::types::MAX_TYPE_DEPTH;
use rowsmith_domain::{Error, Result};

use super::thrift::{self, I32, LIST};
use crate::varint;

/// Parquet spells one level of a type, such as a shredded array, with up to three of its own.
const MAX_LEVELS: usize = 4 * MAX_TYPE_DEPTH;
const CHILDREN_FIELD: i64 = 5;

/// Checks the schema in the bytes of a `footer`. Other damage is left for its decoder to name.
pub fn check_nesting(footer: &[u8]) -> Result<()> {
    if is_too_deep(footer) == Some(true) {
        return Err(Error::invalid(format!("types nest more than {MAX_TYPE_DEPTH} levels deep")));
    }
    Ok(())
}

/// A footer starts with its version, and then lists the schema's nodes, each before its children.
fn is_too_deep(footer: &[u8]) -> Option<bool> {
    let mut rest = footer.strip_prefix(&[1 << 4 | I32])?;
    varint::take_signed(&mut rest)?;
    rest = rest.strip_prefix(&[1 << 4 | LIST])?;
    // For each open node, how many of its children are still to come.
    let mut awaited = Vec::<i64>::new();
    for _ in 0..thrift::take_list_length(&mut rest)? {
        let mut children = 0;
        thrift::walk(&mut rest, &mut Vec::new(), &mut |path, value, _| {
            if path == [CHILDREN_FIELD] {
                children = value.max(0);
            }
            Some(())
        })?;
        while awaited.last() == Some(&0) {
            awaited.pop();
        }
        if let Some(siblings) = awaited.last_mut() {
            *siblings -= 1;
        }
        awaited.push(children);
        if awaited.len() > MAX_LEVELS {
            return Some(true);
        }
    }
    Some(false)
}
