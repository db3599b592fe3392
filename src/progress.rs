//! A progress bar, shown only on a terminal and only once the work has lasted a moment.

use std::io::{self, IsTerminal};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sim_core::run::Observer;

const PATIENCE: Duration = Duration::from_millis(300);

/// Counts things done. The bar vanishes when this is dropped.
pub struct Progress {
    things: &'static str,
    /// When the work began, if there is a terminal to show it on.
    began: Option<Instant>,
    bar: OnceLock<ProgressBar>,
}

impl Progress {
    /// `things` names what is counted, such as "runs".
    pub fn new(things: &'static str) -> Self {
        Self { things, began: io::stderr().is_terminal().then(Instant::now), bar: OnceLock::new() }
    }

    /// So many of the things are done.
    pub fn show(&self, done: usize, total: usize) {
        let Some(began) = self.began.filter(|began| began.elapsed() > PATIENCE) else { return };
        let bar = self.bar.get_or_init(|| {
            let template = "{wide_bar} {human_pos}/{human_len} {msg}, {elapsed} so far";
            let style = ProgressStyle::with_template(template).expect("a valid template");
            let bar = ProgressBar::new(total as u64).with_style(style).with_message(self.things);
            bar.with_elapsed(began.elapsed()).with_finish(ProgressFinish::AndClear)
        });
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    }
}

/// Shows how many of a workload's jobs have left the queue.
pub struct JobProgress {
    progress: Progress,
    jobs: usize,
}

impl JobProgress {
    /// For a workload of so many jobs.
    pub fn new(jobs: usize) -> Self {
        Self { progress: Progress::new("jobs"), jobs }
    }
}

impl Observer for JobProgress {
    fn progress(&mut self, jobs: usize) {
        self.progress.show(jobs.min(self.jobs), self.jobs);
    }
}
