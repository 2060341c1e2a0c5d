//! What the user is told besides the result.

/// The most notes of one input. A folder may hold thousands of files with the same habit.
const MAX_NOTES: usize = 20;

#[derive(Default)]
pub(crate) struct Notes {
    kept: Vec<String>,
    dropped: usize,
}

impl Notes {
    pub(crate) fn add(&mut self, note: String) {
        if self.kept.contains(&note) {
            return;
        }
        if self.kept.len() < MAX_NOTES {
            self.kept.push(note);
        } else {
            self.dropped += 1;
        }
    }

    pub(crate) fn into_lines(mut self) -> Vec<String> {
        if self.dropped > 0 {
            self.kept.push(format!("further notes on these files, not shown: {}", self.dropped));
        }
        self.kept
    }
}
