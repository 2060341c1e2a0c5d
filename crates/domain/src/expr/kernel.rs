//! The functions that are computed on whole arrays, and the types of those that take text.

use super::function::Parameter::{self, Integer, Spelled, Text};
use super::{Expr, Formula, Scope, Step};
use crate::types::TypeKind;
use crate::{Error, Result};

/// A function of whole arrays. `docs/expressions.md` describes each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kernel {
    /// The MD5 hash of text or bytes, in hexadecimal.
    Md5,
    /// The SHA-256 hash of text or bytes, in hexadecimal.
    Sha256,
    /// The texts that are not null, with the first between the others.
    ConcatWith,
    /// The parts of a text between a separator.
    Split,
    /// The field of a row at this place.
    Field(usize),
    /// The value that a map has for a key.
    Lookup,
    /// A function of a text and a regular expression.
    Regex(RegexKernel),
    /// A function of a JSON text and a path.
    Json(JsonKernel),
    /// A function of lists.
    List(ListKernel),
}

/// A function of a text and a regular expression.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are named as in SQL")]
pub enum RegexKernel {
    Matches,
    FullMatch,
    Replace,
    Extract,
    ExtractAll,
}

/// A function of a JSON text and a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are named as in SQL")]
pub enum JsonKernel {
    Extract,
    ExtractString,
    ArrayLength,
    Valid,
}

/// A function of lists.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are named as in SQL")]
pub enum ListKernel {
    Value,
    Length,
    Extract,
    Slice,
    Contains,
    Position,
    Concat,
    Sort,
    Reverse,
    Distinct,
    Min,
    Max,
    Sum,
    Average,
    ToString,
}

impl Kernel {
    pub(super) fn of(self, operands: Vec<Formula>, kind: TypeKind) -> Formula {
        Formula::new(kind, Step::Kernel(self), operands)
    }
}

/// The type of lists of `element`.
pub(super) fn list_of(element: TypeKind) -> TypeKind {
    TypeKind::Array(Box::new(element.into()))
}

impl Scope<'_> {
    /// The call of `name`, if that is a kernel that takes text.
    pub(super) fn text_call(
        &self,
        name: &str,
        arguments: &[Expr],
        depth: usize,
    ) -> Result<Option<Formula>> {
        use Kernel::{Json, Regex};
        use TypeKind::{BigInt, Boolean};
        const STRING: TypeKind = TypeKind::STRING;
        let call = |kernel: Kernel, parameters: &[Parameter], optional: usize, kind: TypeKind| {
            Ok(Some(kernel.of(self.arguments(arguments, parameters, optional, depth)?, kind)))
        };
        match name {
            "md5" => self.hash(Kernel::Md5, arguments, depth).map(Some),
            "sha256" => self.hash(Kernel::Sha256, arguments, depth).map(Some),
            "concat_ws" => {
                call(Kernel::ConcatWith, &vec![Spelled; arguments.len().max(2)], 0, STRING)
            }
            "string_split" | "str_split" | "split" | "string_to_array" => {
                call(Kernel::Split, &[Text, Text], 0, list_of(STRING))
            }
            "regexp_matches" => call(Regex(RegexKernel::Matches), &[Text; 3], 1, Boolean),
            "regexp_full_match" => call(Regex(RegexKernel::FullMatch), &[Text; 3], 1, Boolean),
            "regexp_replace" => call(Regex(RegexKernel::Replace), &[Text; 4], 1, STRING),
            "regexp_extract" => {
                call(Regex(RegexKernel::Extract), &[Text, Text, Integer, Text], 2, STRING)
            }
            "regexp_extract_all" => call(
                Regex(RegexKernel::ExtractAll),
                &[Text, Text, Integer, Text],
                2,
                list_of(STRING),
            ),
            "json_extract" => self.json_part(JsonKernel::Extract, arguments, depth).map(Some),
            "json_extract_string" => {
                self.json_part(JsonKernel::ExtractString, arguments, depth).map(Some)
            }
            "json_array_length" => call(Json(JsonKernel::ArrayLength), &[Text, Text], 1, BigInt),
            "json_valid" => call(Json(JsonKernel::Valid), &[Text], 0, Boolean),
            _ => Ok(None),
        }
    }

    fn hash(&self, kernel: Kernel, arguments: &[Expr], depth: usize) -> Result<Formula> {
        let [value] = arguments else { return Err(Error::invalid("it takes text or bytes")) };
        let value = self.typed(value, depth)?;
        let value = if value.kind.is_binary() { value } else { self.fitted(value, Text)? };
        Ok(kernel.of(vec![value], TypeKind::STRING))
    }

    fn json_part(&self, kernel: JsonKernel, arguments: &[Expr], depth: usize) -> Result<Formula> {
        let [json, path] = arguments else {
            return Err(Error::invalid("it takes text, and a path or an index"));
        };
        let path = self.typed(path, depth)?;
        let parameter = if path.kind.is_integer() { Integer } else { Text };
        let operands = vec![self.argument(json, Text, depth)?, self.fitted(path, parameter)?];
        Ok(Kernel::Json(kernel).of(operands, TypeKind::STRING))
    }
}
