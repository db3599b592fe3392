//! Horizontal bars: one value each with its band, or hours in parts.

use scenarios::Band;
use sim_core::metrics::HoursByCause;

use super::{COLOURS, Page, Text};
use crate::summary::{largest_first, sum_of_hours};
use crate::words::number;

/// One bar.
#[derive(Clone, Debug, Default)]
pub struct Bar {
    /// What it stands for.
    pub label: String,
    /// Its length.
    pub value: f64,
    /// The whisker over it.
    pub band: Option<Band>,
    /// The value in words.
    pub text: String,
    /// What to know beside the value.
    pub note: String,
    /// How it is to be read.
    pub tone: Tone,
}

/// How a bar is to be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    /// An amount.
    #[default]
    Plain,
    /// The baseline, or no different from it.
    Neutral,
    /// A gain.
    Good,
    /// A loss.
    Bad,
    /// The value leaves out jobs that did not run, so its length says nothing good.
    Misleading,
}

impl Page {
    /// Adds bars on one scale.
    pub fn bars(&mut self, title: &str, bars: &[Bar]) -> &mut Self {
        let longest =
            bars.iter().map(|bar| bar.band.map_or(bar.value, |band| band.high.max(bar.value))).fold(0.0, f64::max);
        let rows = bars.iter().map(|bar| {
            let tone = match bar.tone {
                Tone::Plain => "c1",
                Tone::Neutral => "c0",
                Tone::Good => "good",
                Tone::Bad => "bad",
                Tone::Misleading => "misleading",
            };
            let whisker = bar.band.filter(|band| band.high > band.low).map(|Band { low, high }| {
                format!(
                    r#"<u style="left:{:.2}%;width:{:.2}%"></u>"#,
                    percent(low, longest),
                    percent(high - low, longest)
                )
            });
            let track =
                format!(r#"<i style="width:{:.2}%"></i>{}"#, percent(bar.value, longest), whisker.unwrap_or_default());
            row(tone, &bar.label, &track, &bar.text, &bar.note)
        });
        self.begin_bars(title, &rows.collect::<String>()).add(format_args!("</figure>"))
    }

    /// Adds a bar of hours for each label and note, divided by cause. The rarest causes share one colour.
    pub fn stacks(&mut self, title: &str, stacks: &[(String, String, HoursByCause)]) -> &mut Self {
        let totals = sum_of_hours(stacks.iter().map(|(_, _, hours)| hours));
        let causes = largest_first(&totals);
        let colour = |rank: usize| if rank + 1 < COLOURS { rank + 1 } else { 0 };
        let longest = stacks.iter().map(|(_, _, hours)| hours.values().sum()).fold(0.0, f64::max);
        let rows = stacks.iter().map(|(label, note, hours)| {
            let parts = causes.iter().enumerate().filter_map(|(rank, &(cause, _))| {
                let hours = *hours.get(cause)?;
                let (colour, width, cause) = (colour(rank), percent(hours, longest), Text(cause));
                Some(format!(
                    r#"<i class="c{colour}" style="width:{width:.2}%" title="{cause}: {} h"></i>"#,
                    number(hours)
                ))
            });
            row("stack", label, &parts.collect::<String>(), &format!("{} h", number(hours.values().sum())), note)
        });
        let names = causes.iter().enumerate().take(COLOURS);
        let names = names.map(|(rank, &(cause, _))| (colour(rank), if colour(rank) == 0 { "others" } else { cause }));
        self.begin_bars(title, &rows.collect::<String>()).legend(names).add(format_args!("</figure>"))
    }

    fn begin_bars(&mut self, title: &str, rows: &str) -> &mut Self {
        self.add(format_args!(r#"<figure><figcaption>{}</figcaption><div class="bars">{rows}</div>"#, Text(title)))
    }
}

fn row(class: &str, label: &str, track: &str, text: &str, note: &str) -> String {
    let [label, text, note] = [label, text, note].map(Text);
    format!(
        r#"<div class="{class}"><span>{label}</span><div class="track">{track}</div><span><b>{text}</b> {note}</span></div>"#
    )
}

fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { 100.0 * part.max(0.0) / whole } else { 0.0 }
}
