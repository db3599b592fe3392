//! A search's result: the change to make, what it was chosen from, and how it held up.

use std::io::{self, Write};

use scenarios::Band;
use scenarios::sweep::Verdict;
use scenarios::tune::{Candidate, Objective, Standing, Tuning, Winner};
use serde::Serialize;
use sim_core::metrics::Unit;

use crate::comparison::{Labels, SweepReport, distinct_keys, json_word, value_of};
use crate::html::{Mark, Page, Plot, Scale, Style};
use crate::spreadsheet::write_rows;
use crate::summary::lost_jobs;
use crate::table::{Table, markdown};
use crate::words::{self, count, counted, printable, uncapitalised};

/// A search with its finding. It serialises as `summary.json`.
#[derive(Debug, Serialize)]
pub struct TuneReport<'a> {
    finding: String,
    #[serde(flatten)]
    tuning: &'a Tuning,
    #[serde(skip)]
    labels: Labels,
}

impl<'a> TuneReport<'a> {
    /// The report of a search.
    pub fn new(tuning: &'a Tuning) -> Self {
        let labels = Labels::among(tuning.candidates.iter().flat_map(|candidate| &candidate.settings));
        let report = Self { finding: String::new(), tuning, labels };
        let finding =
            tuning.winner.as_ref().map_or_else(|| report.about_failure(), |winner| report.about_winner(winner));
        Self { finding, ..report }
    }

    /// Writes what a terminal shows.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{}", printable(&self.finding))?;
        if !self.lines().is_empty() {
            writeln!(out, "\nThe change")?;
        }
        self.lines().iter().try_for_each(|line| writeln!(out, "  {}", printable(line)))?;
        write!(out, "\n{}\n{}", self.candidates(), self.last_heading())?;
        SweepReport::new(&self.tuning.confirmation).write_tables(out)
    }

    /// Writes a summary that suits a pull request.
    pub fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "### {}\n\n{}\n", markdown(self.title()), markdown(&self.finding))?;
        self.lines().iter().try_for_each(|line| writeln!(out, "    {}", printable(line)))?;
        write!(out, "\n{}", self.candidates().markdown())
    }

    /// Writes `tune.csv`: a row per candidate.
    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let candidates = &self.tuning.candidates;
        let keys = distinct_keys(candidates.iter().flat_map(|candidate| &candidate.settings));
        let metric = ["", "_low", "_high"].map(|end| format!("{}{end}", self.tuning.criteria.metric));
        let last = ["rejected", "never_started", "variant", "cost", "standing"].map(String::from);
        let header: Vec<String> = keys.iter().map(|&key| key.to_owned()).chain(metric).chain(last).collect();
        write_rows(out, &header, candidates.len(), |index, row| {
            let candidate = &candidates[index];
            keys.iter().for_each(|key| row.text(value_of(&candidate.settings, key)));
            row.banded(candidate.value, candidate.band);
            [candidate.rejected, candidate.never_started].into_iter().for_each(|jobs| row.number(Some(jobs)));
            row.text(&self.label(candidate));
            row.number(candidate.cost);
            row.text(&json_word(candidate.standing));
        })
    }

    /// Writes `report.html`.
    pub fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut page = Page::new(self.title(), &self.finding);
        if !self.lines().is_empty() {
            page.section("The change").code(self.lines());
        }
        page.section("The search").plot(&self.trade_off()).table(&self.candidates());
        SweepReport::new(&self.tuning.confirmation).add_to(page.section(self.last_heading()), "tune");
        page.write(out)
    }

    fn title(&self) -> &str {
        self.tuning.confirmation.provenance.title.as_deref().unwrap_or("queuecast tune")
    }

    fn lines(&self) -> &[String] {
        self.tuning.winner.as_ref().map_or(&[], |winner| &winner.lines)
    }

    fn last_heading(&self) -> &'static str {
        if self.tuning.winner.is_some() {
            "The winner on fresh replicates"
        } else {
            "The nearest miss on fresh replicates"
        }
    }

    fn label(&self, candidate: &Candidate) -> String {
        self.labels.of(candidate.name.as_deref(), &candidate.settings)
    }

    fn value(&self, value: Option<f64>) -> String {
        words::value(self.tuning.criteria.metric.unit(), value)
    }

    fn band(&self, band: Option<Band>) -> String {
        words::band(self.tuning.criteria.metric.unit(), band)
    }

    /// The conditions as the end of a sentence; nothing if there are none.
    fn conditions(&self, opening: &str) -> String {
        let each = self.tuning.criteria.conditions.iter().map(|condition| {
            let (measure, bound) = (&condition.metric, condition.bound);
            let limit = words::value(measure.unit(), Some(bound.limit));
            format!("{} {} {limit}", uncapitalised(&measure.label()), bound.relation.words())
        });
        let all = each.collect::<Vec<_>>().join(" and ");
        if all.is_empty() { all } else { format!(" {opening} {all}") }
    }

    fn about_winner(&self, Winner { candidate, confirmed, .. }: &Winner) -> String {
        let Tuning { criteria, candidates, confirmation, .. } = self.tuning;
        let metric = uncapitalised(&criteria.metric.label());
        let objective = match &criteria.objective {
            Objective::Metric(_) => &metric,
            Objective::Key(_) => "value",
            Objective::Cost => "cost",
        };
        let (label, most) = (self.label(candidate), if criteria.maximise { "highest" } else { "lowest" });
        let (tried, conditions) = (counted(candidates.len() as u64, "candidate"), self.conditions("with"));
        let (value, before) = (self.value(candidate.value), self.value(confirmation.baseline.value));
        let entry = &confirmation.variants[0];
        let jobs =
            lost_jobs(&entry.summary.totals).map_or("Every job runs".to_owned(), |lost| format!("Of the jobs, {lost}"));
        let caveat = match (&criteria.objective, entry.verdict) {
            (Objective::Metric(_), Verdict::Noise | Verdict::Same) => {
                " That is no different from the inputs as given, within the noise."
            }
            (Objective::Metric(_), Verdict::Worse) => " The inputs as given do better.",
            _ => "",
        };
        format!(
            "Of {tried}, {label} has the {most} {objective}{conditions}. Its {metric} is {value}, against {before} as given, \
             and {} on replicates that the search did not use.{caveat} {jobs}.",
            self.band(*confirmed)
        )
    }

    fn about_failure(&self) -> String {
        let nearest = &self.tuning.confirmation.variants[0];
        format!(
            "None of {} meets the expectations and loses no jobs{}. The nearest is {}, whose {} is {}. Try wider ranges.",
            counted(self.tuning.candidates.len() as u64, "candidate"),
            self.conditions("with"),
            self.labels.of(nearest.name.as_deref(), &nearest.settings),
            uncapitalised(&self.tuning.criteria.metric.label()),
            self.value(nearest.value),
        )
    }

    fn has_costs(&self) -> bool {
        self.tuning.candidates.iter().any(|candidate| candidate.cost.is_some())
    }

    /// Every candidate, the cheapest first where they have costs.
    fn candidates(&self) -> Table {
        let metric = self.tuning.criteria.metric.label();
        let names = ["Candidate", "Refused", "Never started", &metric, "Noise band"];
        let mut table = Table::new(names.into_iter().chain(self.has_costs().then_some("Cost"))).with_words("Standing");
        let mut candidates: Vec<_> = self.tuning.candidates.iter().collect();
        candidates.sort_by(|a, b| a.cost.unwrap_or(0.0).total_cmp(&b.cost.unwrap_or(0.0)));
        for it in candidates {
            let cells =
                [self.label(it), count(it.rejected), count(it.never_started), self.value(it.value), self.band(it.band)];
            table.push(cells.into_iter().chain(it.cost.map(words::number)).chain([standing(it.standing).0.to_owned()]));
        }
        table
    }

    /// The metric against cost, or else against the searched key, or else in the order of the table.
    fn trade_off(&self) -> Plot {
        let Tuning { criteria, candidates, .. } = self.tuning;
        let keys = distinct_keys(candidates.iter().flat_map(|candidate| &candidate.settings));
        let key = match &criteria.objective {
            Objective::Key(key) => Some(key.as_str()),
            _ => keys.first().copied(),
        };
        let of_key =
            |key| candidates.iter().map(|it| it.number(key)).collect::<Option<Vec<_>>>().map(|places| (key, places));
        let (across, places) = match key.and_then(of_key) {
            _ if self.has_costs() => ("Cost", candidates.iter().map(|it| it.cost.unwrap_or(0.0)).collect()),
            Some(by_key) => by_key,
            None => ("Candidate", (1..=candidates.len()).map(|row| row as f64).collect()),
        };
        let standings = [
            Standing::LosesJobs,
            Standing::MissesCondition,
            Standing::NotConfirmed,
            Standing::Feasible,
            Standing::Winner,
        ];
        let marks = standings.into_iter().flat_map(|kind| {
            let (name, colour) = standing(kind);
            let alike = || candidates.iter().zip(&places).filter(move |(it, _)| it.standing == kind);
            let bands = alike().filter_map(|(it, &x)| it.band.map(|band| [(x, band.low), (x, band.high)])).flatten();
            let dots = alike().filter_map(|(it, &x)| Some((x, it.value?)));
            [(Style::Whiskers, bands.collect()), (Style::Dots, dots.collect())].map(|(style, points)| Mark {
                name: name.to_owned(),
                colour,
                style,
                points,
            })
        });
        let limits = criteria.conditions.iter().filter(|condition| condition.metric == criteria.metric);
        let limits = limits.zip(Band::of(places.iter().copied()).into_iter().cycle()).map(|(condition, across)| {
            let points = [across.low, across.high].map(|x| (x, condition.bound.limit)).to_vec();
            Mark { name: "the condition".to_owned(), colour: 5, style: Style::Line, points }
        });
        let marks: Vec<Mark> = limits.chain(marks).collect();
        Plot {
            title: format!("{} of each candidate, with its noise band", criteria.metric.label()),
            x: Scale::covering(Unit::Number, places.iter().copied()).labelled(across),
            y: Scale::from_zero(
                criteria.metric.unit(),
                marks.iter().flat_map(|mark| &mark.points).map(|point| point.1),
            ),
            marks,
        }
    }
}

/// A standing in words, and its colour.
fn standing(standing: Standing) -> (&'static str, usize) {
    match standing {
        Standing::Winner => ("winner", 3),
        Standing::Feasible => ("possible", 6),
        Standing::NotConfirmed => ("failed on fresh replicates", 2),
        Standing::MissesCondition => ("misses a condition", 0),
        Standing::LosesJobs => ("no win: loses jobs", 4),
    }
}
