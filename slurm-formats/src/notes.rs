//! What building a site had to assume, and what it could not model.

use rustc_hash::FxHashSet;

use crate::{InputError, Origin};

/// Assumptions and unmodelled settings, each kept once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Notes {
    assumptions: Vec<Assumption>,
    unmodelled: Vec<Unmodelled>,
}

#[derive(Clone, Debug)]
struct Assumption {
    sentence: String,
    subjects: Vec<String>,
}

#[derive(Clone, Debug)]
struct Unmodelled {
    /// What `--ignore` takes to drop it.
    key: String,
    setting: String,
    origin: Origin,
}

impl Notes {
    /// Records a sentence, given without its full stop.
    pub fn assume(&mut self, sentence: &str) {
        self.subjects_of(sentence);
    }

    /// Records a sentence that is followed by the things that it holds for.
    pub fn assume_of(&mut self, sentence: &str, subject: impl Into<String>) {
        self.subjects_of(sentence).push(subject.into());
    }

    fn subjects_of(&mut self, sentence: &str) -> &mut Vec<String> {
        let known = self.assumptions.iter().position(|assumption| assumption.sentence == sentence);
        let index = known.unwrap_or_else(|| {
            self.assumptions.push(Assumption { sentence: sentence.to_owned(), subjects: Vec::new() });
            self.assumptions.len() - 1
        });
        &mut self.assumptions[index].subjects
    }

    /// Records a setting that stops the run unless `--ignore KEY` is given.
    pub fn unmodelled(&mut self, key: &str, setting: String, origin: &Origin) {
        const MOST_NAMED: usize = 20;
        if self.unmodelled.len() < MOST_NAMED && self.unmodelled.iter().all(|known| known.key != key) {
            self.unmodelled.push(Unmodelled { key: key.to_owned(), setting, origin: origin.clone() });
        }
    }

    /// Fails with every unmodelled setting at once, so that one more try is enough.
    pub fn stop_if_unmodelled(&self) -> Result<(), InputError> {
        let Some((first, others)) = self.unmodelled.split_first() else { return Ok(()) };
        let mut problem = format!("{} affects scheduling and is not modelled", first.setting);
        problem.extend(others.iter().map(|other| format!("; nor is {} at {}", other.setting, other.origin)));
        let options: Vec<String> = self.unmodelled.iter().map(|setting| format!("--ignore {}", setting.key)).collect();
        Err(first.origin.error(problem, format!("to simulate the cluster without it, add {}", options.join(" "))))
    }

    /// The assumptions as whole sentences.
    pub fn into_sentences(self) -> Vec<String> {
        self.assumptions.into_iter().map(Assumption::into_sentence).collect()
    }
}

impl Assumption {
    fn into_sentence(self) -> String {
        const MOST_NAMED: usize = 6;
        let mut seen = FxHashSet::default();
        let subjects: Vec<&str> = self.subjects.iter().map(String::as_str).filter(|name| seen.insert(*name)).collect();
        match subjects.len() {
            0 => format!("{}.", self.sentence),
            1..=MOST_NAMED => format!("{}: {}.", self.sentence, subjects.join(", ")),
            all => format!("{}: {} and {} more.", self.sentence, subjects[..MOST_NAMED].join(", "), all - MOST_NAMED),
        }
    }
}
