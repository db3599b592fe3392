//! Lines and dots between two axes. The drawing stretches with the window, and its labels keep their size.

use sim_core::metrics::{Grid, Unit};

use super::{COLOURS, Page, Scale, Text};

/// A chart with two axes.
#[derive(Clone, Debug)]
pub struct Plot {
    /// What it shows.
    pub title: String,
    /// The horizontal axis.
    pub x: Scale,
    /// The vertical axis.
    pub y: Scale,
    /// What is drawn; the legend names them if there are several.
    pub marks: Vec<Mark>,
}

/// Points that belong together.
#[derive(Clone, Debug)]
pub struct Mark {
    /// Its name in the legend.
    pub name: String,
    /// 0 is grey, for a baseline; 1 and up are colours.
    pub colour: usize,
    /// How they are drawn.
    pub style: Style,
    /// Each as x and y.
    pub points: Vec<(f64, f64)>,
}

/// How points are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Joined.
    Line,
    /// Each alone.
    Dots,
    /// Each pair joined, as the ends of a band are.
    Whiskers,
}

impl Mark {
    /// A line through a value for each step of a grid.
    pub fn over_time(name: &str, colour: usize, grid: Grid, values: &[f64]) -> Self {
        let middle = |index: usize| grid.step(index).start.0 as f64 + grid.step_s as f64 / 2.0;
        let points = values.iter().enumerate().map(|(index, &value)| (middle(index), value)).collect();
        Self { name: name.to_owned(), colour, style: Style::Line, points }
    }
}

impl Plot {
    /// Lines over the time of a run; `first_day` is the date of second 0, if the trace has dates.
    pub fn over_time(title: &str, unit: Unit, first_day: Option<&str>, mut marks: Vec<Mark>) -> Self {
        marks.retain(|mark| !mark.points.is_empty());
        let points = || marks.iter().flat_map(|mark| &mark.points);
        let span = scenarios::Band::of(points().map(|point| point.0));
        let x = span.map_or_else(|| Scale::time(0.0, 0.0, None), |span| Scale::time(span.low, span.high, first_day));
        let y = Scale::from_zero(unit, points().map(|point| point.1).chain((unit == Unit::Fraction).then_some(1.0)));
        Self { title: title.to_owned(), x, y, marks }
    }

    fn path(&self, mark: &Mark) -> String {
        let step = |(index, &(x, y)): (usize, &(f64, f64))| {
            let place = format!("{:.2} {:.2}", self.x.percent(x), 100.0 - self.y.percent(y));
            match mark.style {
                // A line of no length with round ends is a dot that stretching cannot distort.
                Style::Dots => format!("M{place}h0"),
                Style::Whiskers if index % 2 == 0 => format!("M{place}"),
                Style::Line if index == 0 => format!("M{place}"),
                Style::Line | Style::Whiskers => format!("L{place}"),
            }
        };
        let kind = if mark.style == Style::Dots { " dots" } else { "" };
        let steps: String = mark.points.iter().enumerate().map(step).collect();
        format!(
            r#"<path class="c{}{kind}" d="{steps}"><title>{}</title></path>"#,
            mark.colour % COLOURS,
            Text(&mark.name)
        )
    }
}

impl Page {
    /// Adds a plot.
    pub fn plot(&mut self, plot: &Plot) -> &mut Self {
        let labels = |scale: &Scale, class: &str, side: &str| -> String {
            let label = |(value, text): &(f64, String)| {
                format!(r#"<span class="{class}" style="{side}:{:.2}%">{}</span>"#, scale.percent(*value), Text(text))
            };
            scale.ticks.iter().map(label).collect()
        };
        let labels = labels(&plot.x, "x", "left") + &labels(&plot.y, "y", "bottom");
        let rules: String =
            plot.y.ticks.iter().map(|(value, _)| format!("M0 {:.2}H100", 100.0 - plot.y.percent(*value))).collect();
        let paths: String = plot.marks.iter().map(|mark| plot.path(mark)).collect();
        let title = Text(&plot.title);
        self.add(format_args!(
            r#"<figure><figcaption>{title}</figcaption><div class="plot">{labels}<svg role="img" aria-label="{title}" viewBox="0 0 100 100" preserveAspectRatio="none"><path class="rules" d="{rules}"/>{paths}</svg></div>"#
        ));
        if !plot.x.label.is_empty() {
            self.add(format_args!(r#"<p class="axis">{}</p>"#, Text(&plot.x.label)));
        }
        let named = plot.marks.iter().filter(|mark| mark.style != Style::Whiskers && !mark.points.is_empty());
        if plot.marks.len() > 1 {
            self.legend(named.map(|mark| (mark.colour, mark.name.as_str())));
        }
        self.add(format_args!("</figure>"))
    }
}
