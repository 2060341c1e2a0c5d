//! The values that are kept to tell the user why a column became text.

use super::numbers;
use super::value::Value;
use crate::place::{Place, Sighting};
use crate::remedy::{Remedy, Wording};

/// The most words for null that one message names.
const MAX_NULL_WORDS: usize = 5;

#[derive(Debug, Clone, Default)]
pub(super) struct Witnesses {
    /// How many values are numbers, amounts, dates or the like.
    typed: u64,
    /// How many are plain text, not counting words for null.
    texts: u64,
    /// The first value that no other type holds, not counting words for null.
    first_text: Option<Sighting>,
    first_null_word: Option<Sighting>,
    null_words: Vec<String>,
    /// The first value of the kind that appeared last.
    newest_kind: Option<Sighting>,
}

impl Witnesses {
    pub(super) fn add_typed(&mut self, value: &Value, place: Place<'_>, is_new_kind: bool) {
        self.typed += 1;
        if is_new_kind {
            self.newest_kind = value.text().map(|text| place.sighting(text));
        }
    }

    pub(super) fn add_text(&mut self, value: &Value, place: Place<'_>) {
        let text = value.text().unwrap_or_default();
        if let Some(word) = value.null_word() {
            self.first_null_word.get_or_insert_with(|| place.sighting(text));
            self.add_null_word(word);
            return;
        }
        self.first_text.get_or_insert_with(|| place.sighting(text));
        if numbers::is_amount(text) {
            self.typed += 1;
        } else {
            self.texts += 1;
        }
    }

    fn add_null_word(&mut self, word: &str) {
        if self.null_words.len() < MAX_NULL_WORDS && self.null_words.iter().all(|old| old != word) {
            self.null_words.push(word.to_owned());
        }
    }

    pub(super) fn merge(&mut self, other: &Self, has_new_kind: bool) {
        self.typed += other.typed;
        self.texts += other.texts;
        self.first_text = self.first_text.take().or_else(|| other.first_text.clone());
        self.first_null_word =
            self.first_null_word.take().or_else(|| other.first_null_word.clone());
        other.null_words.iter().for_each(|word| self.add_null_word(word));
        if has_new_kind && other.newest_kind.is_some() {
            self.newest_kind.clone_from(&other.newest_kind);
        }
    }

    /// Names the first text among typed values. A column that is mostly text surprises no one.
    pub(super) fn blame_text(&self, column: &str, wording: Wording) -> Option<String> {
        if self.typed == 0 || self.typed < self.texts {
            return None;
        }
        let cause = |value: &Sighting| format!("{} makes the column text", value.in_column(column));
        if let Some(text) = &self.first_text {
            return Some(cause(text));
        }
        let remedies = self.null_words.iter().map(|word| wording.of(Remedy::Null(word)));
        Some(format!(
            "{}; if it means null in every column, give {}",
            cause(self.first_null_word.as_ref()?),
            Vec::from_iter(remedies).join(" and ")
        ))
    }

    /// Names a value that no type holds together with the others.
    pub(super) fn blame_kind(&self, column: &str, wording: Wording) -> Option<String> {
        Some(format!(
            "{} makes the column text, because no other type is sure to keep all its values; \
             choose one with {}",
            self.newest_kind.as_ref()?.in_column(column),
            wording.of(Remedy::Type { column, of: "TYPE" })
        ))
    }
}
