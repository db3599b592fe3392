//! The validation as `report.html`.

use std::io::{self, Write};

use scenarios::charts::Charts;
use scenarios::{Band, Provenance};
use sim_core::metrics::{Series, Unit};

use super::{ValidationReport, sentences, tables};
use crate::html::{Mark, Page, Plot, Style};

impl ValidationReport<'_> {
    /// Writes the page.
    pub fn write_html(&self, out: &mut dyn Write, provenance: &Provenance) -> io::Result<()> {
        let validation = self.validation;
        let mut page = Page::new("Does the simulation reproduce the history?", &sentences::finding(validation));
        for (heading, items) in self.lists() {
            page.section(heading).list(&items);
        }
        page.section("Recorded beside simulated").table(&tables::totals(validation));
        if let Some(table) = tables::partitions(validation) {
            page.table(&table);
        }
        page.paragraph(&format!(
            "The noise band spans {} runs: the history as given, then with each submission moved by up to a minute.",
            self.band.replicates
        ));
        let [recorded, simulated] =
            [&validation.recorded, &validation.simulated].map(|run| Charts::of(self.case, &run.schedule, 0));
        let jobs = validation.recorded.summary.totals.jobs;
        page.waits(&[("recorded", &recorded.waits, jobs), ("simulated", &simulated.waits, jobs)]);
        page.section("Over time").columns(|page| {
            for plot in self.plots(recorded.first_day.as_deref()).iter().filter(|plot| !plot.marks.is_empty()) {
                page.plot(plot);
            }
        });
        page.provenance(provenance, "validate", self.assumptions).write(out)
    }

    fn plots(&self, first_day: Option<&str>) -> [Plot; 4] {
        let over_time = self.over_time;
        let middle = |step: usize| {
            over_time.recorded.grid.step(step).start.0 as f64 + over_time.recorded.grid.step_s as f64 / 2.0
        };
        let plot = |title: &str, unit: Unit, value: fn(&Series, usize) -> Option<f64>, bands: &[Option<Band>]| {
            let line = |name: &str, colour: usize, series: &Series| {
                let points = (0..series.grid.steps).filter_map(|step| Some((middle(step), value(series, step)?)));
                Mark { name: name.to_owned(), colour, style: Style::Line, points: points.collect() }
            };
            let ends = |(step, band): (usize, &Option<Band>)| {
                band.map(|band| [(middle(step), band.low), (middle(step), band.high)])
            };
            let points = bands.iter().enumerate().filter_map(ends).flatten().collect();
            let band = Mark { name: "noise band".to_owned(), colour: 2, style: Style::Whiskers, points };
            let marks =
                vec![band, line("recorded", 0, &over_time.recorded), line("simulated", 1, &over_time.simulated)];
            Plot::over_time(title, unit, first_day, marks)
        };
        [
            plot(
                "Jobs waiting",
                Unit::Count,
                |series, step| series.waiting.get(step).copied(),
                &over_time.waiting_band,
            ),
            plot(
                "Mean wait, by time of submission",
                Unit::Seconds,
                |series, step| series.mean_wait_s[step],
                &over_time.mean_wait_s_band,
            ),
            plot(
                "CPUs in use",
                Unit::Fraction,
                |series, step| series.cpu_use.get(step).copied(),
                &over_time.cpu_use_band,
            ),
            plot("GPUs in use", Unit::Fraction, |series, step| series.gpu_use.get(step).copied(), &[]),
        ]
    }
}
