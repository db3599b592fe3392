//! The blocks that every kind of report shares.

use scenarios::Provenance;
use scenarios::charts::{Cells, NodeChart, SLOTS};
use sim_core::metrics::{Series, Unit, WaitDistribution};

use super::{Mark, Page, Plot, Scale, Style, Text};
use crate::table::Table;
use crate::{shell, words};

impl Page {
    /// Adds plots of queue length and use for named runs. Of several, the first is drawn grey, as the baseline.
    pub fn over_time(&mut self, runs: &[(&str, &Series)], first_day: Option<&str>) -> &mut Self {
        type Values = fn(&Series) -> &[f64];
        let plots: [(&str, Unit, Values); 4] = [
            ("Jobs waiting", Unit::Count, |series| &series.waiting),
            ("GPUs in use", Unit::Fraction, |series| &series.gpu_use),
            ("CPUs in use", Unit::Fraction, |series| &series.cpu_use),
            ("Memory in use", Unit::Fraction, |series| &series.memory_use),
        ];
        self.columns(|page| {
            for (title, unit, values) in plots {
                let marks = coloured(runs)
                    .map(|(colour, (name, series))| Mark::over_time(name, colour, series.grid, values(series)));
                let plot = Plot::over_time(title, unit, first_day, marks.collect());
                if !plot.marks.is_empty() {
                    page.plot(&plot);
                }
            }
        })
    }

    /// Adds the share of jobs that started within each wait, for named runs with their numbers of submitted jobs.
    ///
    /// A run whose jobs did not all start never reaches the top.
    pub fn waits(&mut self, runs: &[(&str, &WaitDistribution, u64)]) -> &mut Self {
        let longest = runs.iter().filter_map(|(_, waits, _)| waits.percentiles.last().copied()).fold(60.0, f64::max);
        let marks = coloured(runs).map(|(colour, &(name, waits, jobs))| {
            let started = waits.counts.iter().sum::<u64>() as f64 / jobs.max(1) as f64;
            let points = waits
                .percentiles
                .iter()
                .zip(0..)
                .map(|(&wait, percentile)| (wait, started * f64::from(percentile) / 100.0));
            Mark {
                name: name.to_owned(),
                colour,
                style: Style::Line,
                points: points.chain([(longest, started)]).collect(),
            }
        });
        self.plot(&Plot {
            title: "Share of all submitted jobs that started within this wait".to_owned(),
            x: Scale::waits(longest),
            y: Scale::from_zero(Unit::Fraction, [1.0]),
            marks: marks.collect(),
        })
    }

    /// Adds the zoomable chart of jobs on nodes.
    pub fn nodes(&mut self, title: &str, chart: &NodeChart, first_day: Option<&str>) -> &mut Self {
        let data = serde_json::json!({ "slots": SLOTS, "first_day": first_day });
        // Without a `<`, no name can end the script element.
        let data = serde_json::to_string(&(data, chart)).expect("plain data").replace('<', r"\u003c");
        self.add(format_args!(
            r#"<figure class="nodes"><figcaption>{}</figcaption><script type="application/json">{data}</script></figure>"#,
            Text(title)
        ));
        match chart.cells {
            Cells::Jobs(_) => self,
            Cells::Load(_) => self.paragraph(
                "There are too many jobs to draw each, so darker means busier. \
                 To see single jobs, run a shorter time with workload.from and workload.to.",
            ),
        }
    }

    /// Adds the section that says how to repeat the result; `command` is such as `run`.
    pub fn provenance(&mut self, provenance: &Provenance, command: &str, assumptions: &[String]) -> &mut Self {
        self.section("Inputs and assumptions");
        self.paragraph(&format!(
            "Made by queuecast {} with seed {}. To repeat it:",
            provenance.queuecast, provenance.seed
        ));
        self.code(&[format!("queuecast {command} {}", shell::line(&provenance.arguments))]);
        let mut files = Table::new(["File", "Bytes", "CRC-32"]);
        for file in &provenance.files {
            let stamp = file.stamp.map(|stamp| [words::count(stamp.bytes), format!("{:08x}", stamp.crc32)]);
            files.push([file.path.clone()].into_iter().chain(stamp.unwrap_or([words::NONE; 2].map(String::from))));
        }
        if !files.rows.is_empty() {
            self.table(&files);
        }
        let settings =
            (!provenance.settings.is_empty()).then(|| format!("Set throughout: {}.", provenance.settings.join(", ")));
        self.list(&settings.into_iter().chain(assumptions.iter().cloned()).collect::<Vec<_>>())
    }
}

/// Each run with its colour.
fn coloured<T>(runs: &[T]) -> impl Iterator<Item = (usize, &T)> {
    (usize::from(runs.len() == 1)..).zip(runs)
}
