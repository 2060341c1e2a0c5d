//! The first reading of the files.

use std::sync::Arc;

use rowsmith_domain::Result;
use rowsmith_domain::types::Field;

use crate::files::Settings;
use crate::names::Names;
use crate::notes::Notes;
use crate::source::Opening;
use crate::text::Guess;

/// What the files so far have shown.
pub(crate) struct Survey<'a> {
    pub(crate) settings: &'a Arc<Settings>,
    pub(crate) names: Names,
    pub(crate) notes: Notes,
    /// What the text of all files says of each column whose type is open.
    guesses: Vec<Guess>,
    opening: Opening<'a>,
}

impl<'a> Survey<'a> {
    pub(crate) fn new(opening: Opening<'a>, names: Names) -> Self {
        let settings = opening.settings;
        Self { settings, names, notes: Notes::default(), guesses: Vec::new(), opening }
    }

    pub(crate) fn check_wanted(&self) -> Result<()> {
        self.opening.check_wanted()
    }

    /// Takes in what one file's values say of `column`.
    pub(crate) fn learn(&mut self, column: usize, guess: &Guess) {
        if self.names.data_type(column).is_none() {
            self.guess(column).merge(guess);
        }
    }

    /// The columns with their types, and the notes. Those on types come first.
    pub(crate) fn finish(mut self) -> Result<(Vec<Field>, Vec<String>)> {
        self.names.check_types_are_used()?;
        if let Some(note) = self.names.note_on_surplus() {
            self.notes.add(note);
        }
        let wording = self.settings.wording;
        let mut columns = Vec::new();
        let mut on_types = Notes::default();
        for (at, (name, known)) in self.names.columns().to_vec().into_iter().enumerate() {
            let guess = self.guess(at);
            if known.is_none()
                && let Some(note) = guess.why_text(&name, wording)
            {
                on_types.add(note);
            }
            columns.push(Field::new(name, known.unwrap_or_else(|| guess.kind().into())));
        }
        Ok((columns, [on_types.into_lines(), self.notes.into_lines()].concat()))
    }

    fn guess(&mut self, column: usize) -> &mut Guess {
        if self.guesses.len() <= column {
            self.guesses.resize_with(column + 1, Guess::default);
        }
        &mut self.guesses[column]
    }
}
