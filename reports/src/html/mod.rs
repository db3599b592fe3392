//! `report.html`: one file that works offline, built from blocks. All text goes in escaped.

mod bars;
mod plot;
mod scale;
mod sections;

use std::fmt::{self, Write as _};
use std::io::{self, Write};

pub use bars::{Bar, Tone};
pub use plot::{Mark, Plot, Style};
pub use scale::Scale;

use crate::table::{Align, Table};
use crate::words::printable;

const STYLE: &str = include_str!("report.css");
const SCRIPT: &str = include_str!("report.js");
/// The colours `c0` and up in the style sheet. `c0` is grey, for a baseline or the rest.
const COLOURS: usize = 9;

/// Text that stays text, in an element or a quoted attribute.
struct Text<'a>(&'a str);

impl fmt::Display for Text<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        printable(self.0).chars().try_for_each(|letter| match letter {
            '&' | '<' | '>' | '"' | '\'' => write!(formatter, "&#{};", u32::from(letter)),
            _ => formatter.write_char(letter),
        })
    }
}

/// A report being put together.
#[derive(Clone, Debug)]
pub struct Page {
    title: String,
    body: String,
}

impl Page {
    /// A page that leads with its finding. The first sentence is the headline.
    pub fn new(title: &str, finding: &str) -> Self {
        let mut page = Self { title: title.to_owned(), body: String::new() };
        let (headline, rest) = finding.split_at(finding.find(". ").map_or(finding.len(), |end| end + 1));
        let [title, headline, rest] = [title, headline, rest].map(Text);
        page.add(format_args!(r#"<header><p class="title">{title}</p><h1>{headline}</h1><p>{rest}</p></header>"#));
        page
    }

    /// Begins a section.
    pub fn section(&mut self, heading: &str) -> &mut Self {
        self.add(format_args!("<h2>{}</h2>", Text(heading)))
    }

    /// Adds a paragraph.
    pub fn paragraph(&mut self, text: &str) -> &mut Self {
        self.add(format_args!("<p>{}</p>", Text(text)))
    }

    /// Adds a list.
    pub fn list(&mut self, items: &[String]) -> &mut Self {
        let items: String = items.iter().map(|item| format!("<li>{}</li>", Text(item))).collect();
        self.add(format_args!("<ul>{items}</ul>"))
    }

    /// Adds lines to copy.
    pub fn code(&mut self, lines: &[String]) -> &mut Self {
        let lines: Vec<_> = lines.iter().map(|line| Text(line).to_string()).collect();
        self.add(format_args!("<pre>{}</pre>", lines.join("\n")))
    }

    /// Adds key figures, each as a label and a value.
    pub fn tiles(&mut self, tiles: &[(String, String)]) -> &mut Self {
        let tile =
            |(label, value): &(String, String)| format!("<div><dt>{}</dt><dd>{}</dd></div>", Text(label), Text(value));
        self.add(format_args!(r#"<dl class="tiles">{}</dl>"#, tiles.iter().map(tile).collect::<String>()))
    }

    /// Adds a table.
    pub fn table(&mut self, table: &Table) -> &mut Self {
        let cell = |tag: &str, text: &str, side: Align| {
            format!("<{tag}{}>{}</{tag}>", if side == Align::Right { r#" class="n""# } else { "" }, Text(text))
        };
        let head: String = table.columns.iter().map(|(name, side)| cell("th", name, *side)).collect();
        self.add(format_args!(r#"<div class="scroll" tabindex="0"><table><thead><tr>{head}</tr></thead><tbody>"#));
        for row in &table.rows {
            let cells: String =
                row.iter().zip(&table.columns).map(|(text, (_, side))| cell("td", text, *side)).collect();
            self.add(format_args!("<tr>{cells}</tr>"));
        }
        self.add(format_args!("</tbody></table></div>"))
    }

    /// Adds each of some tables, or none.
    pub fn tables(&mut self, tables: impl IntoIterator<Item = Table>) -> &mut Self {
        tables.into_iter().fold(self, |page, table| page.table(&table))
    }

    /// Sets the blocks that `content` adds side by side, where the window is wide enough.
    pub fn columns(&mut self, content: impl FnOnce(&mut Self)) -> &mut Self {
        content(self.add(format_args!(r#"<div class="columns">"#)));
        self.add(format_args!("</div>"))
    }

    /// Adds a named panel for each item, of which the reader sees one at a time.
    pub fn panels<T>(
        &mut self,
        items: impl IntoIterator<Item = (String, T)>,
        content: impl Fn(&mut Self, T),
    ) -> &mut Self {
        self.add(format_args!(r#"<div class="panels">"#));
        for (name, item) in items {
            content(self.add(format_args!("<section><h3>{}</h3>", Text(&name))), item);
            self.add(format_args!("</section>"));
        }
        self.add(format_args!("</div>"))
    }

    /// Writes the file. Its security policy forbids every request to the network.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (title, body) = (Text(&self.title), &self.body);
        writeln!(
            out,
            r#"<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{title}</title><style>{STYLE}</style></head>
<body><main>{body}</main><script type="module">{SCRIPT}</script></body></html>"#
        )
    }

    fn add(&mut self, markup: fmt::Arguments<'_>) -> &mut Self {
        writeln!(self.body, "{markup}").expect("a string takes everything");
        self
    }

    /// Adds what each colour stands for.
    fn legend<'a>(&mut self, entries: impl Iterator<Item = (usize, &'a str)>) -> &mut Self {
        let entry = |(colour, name)| format!(r#"<li><i class="c{}"></i>{}</li>"#, colour % COLOURS, Text(name));
        self.add(format_args!(r#"<ul class="legend">{}</ul>"#, entries.map(entry).collect::<String>()))
    }
}
