//! Expressions over node features.

use sim_core::workload::Constraint;

use crate::InputError;
use crate::values::{self, quoted};

/// The most operators and brackets in an expression, which bounds how deeply it nests.
const MAX_SIGNS: usize = 256;
const SIGNS: [char; 8] = ['&', ',', '|', '*', '(', ')', '[', ']'];

/// Reads `--constraint`. `&` and `|` bind equally, from left to right.
pub fn constraint(text: &str) -> Result<Constraint, InputError> {
    if text.matches(SIGNS).count() > MAX_SIGNS {
        let problem = format!("the expression has more than {MAX_SIGNS} operators and brackets");
        return Err(InputError::new(problem, "give the nodes one feature that stands for it"));
    }
    let mut parser = Parser { rest: text };
    parser.expression(false).filter(|_| parser.rest.is_empty()).ok_or_else(|| {
        let remedy = "join features with & or |, as in intel&(a100|h100), [rack1|rack2] or gpu*2";
        InputError::new(format!("{} is not a feature expression", quoted(text)), remedy)
    })
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    /// Directly inside brackets, `|` separates alternatives of which all nodes must meet the same one.
    fn expression(&mut self, in_brackets: bool) -> Option<Constraint> {
        let mut left = self.term()?;
        loop {
            let join = if self.takes('&') || self.takes(',') {
                Constraint::And
            } else if !in_brackets && self.takes('|') {
                Constraint::Or
            } else {
                return Some(left);
            };
            left = join(Box::new(left), Box::new(self.term()?));
        }
    }

    fn term(&mut self) -> Option<Constraint> {
        let term = if self.takes('(') {
            self.expression(false).filter(|_| self.takes(')'))?
        } else if self.takes('[') {
            self.alternatives().filter(|_| self.takes(']'))?
        } else {
            Constraint::Feature(self.word()?.to_owned())
        };
        if !self.takes('*') {
            return Some(term);
        }
        let count = values::integer(self.word()?).ok().filter(|&count| count > 0)?;
        Some(Constraint::Counted(Box::new(term), count))
    }

    fn alternatives(&mut self) -> Option<Constraint> {
        let mut alternatives = vec![self.expression(true)?];
        while self.takes('|') {
            alternatives.push(self.expression(true)?);
        }
        let is_counted = alternatives.len() == 1 && has_count(&alternatives[0]);
        Some(Constraint::OneOf(if is_counted { conjuncts(alternatives.pop()?) } else { alternatives }))
    }

    fn word(&mut self) -> Option<&'a str> {
        let word;
        (word, self.rest) = self.rest.split_at(self.rest.find(SIGNS).unwrap_or(self.rest.len()));
        Some(word.trim()).filter(|word| !word.is_empty())
    }

    fn takes(&mut self, sign: char) -> bool {
        self.rest.trim_start().strip_prefix(sign).inspect(|rest| self.rest = rest).is_some()
    }
}

fn has_count(constraint: &Constraint) -> bool {
    match constraint {
        Constraint::And(left, right) => has_count(left) || has_count(right),
        other => matches!(other, Constraint::Counted(..)),
    }
}

/// The parts of `a*2&b*1`.
fn conjuncts(constraint: Constraint) -> Vec<Constraint> {
    match constraint {
        Constraint::And(left, right) => conjuncts(*left).into_iter().chain([*right]).collect(),
        other => vec![other],
    }
}

/// The expression as it would be typed.
pub(super) fn text(constraint: &Constraint) -> String {
    match constraint {
        Constraint::And(left, right) => format!("{}&{}", text(left), operand(right)),
        Constraint::Or(left, right) => format!("{}|{}", text(left), operand(right)),
        Constraint::OneOf(parts) => {
            let sign = if parts.iter().any(has_count) { "&" } else { "|" };
            format!("[{}]", parts.iter().map(operand).collect::<Vec<_>>().join(sign))
        }
        Constraint::Counted(inner, count) => format!("{}*{count}", operand(inner)),
        Constraint::Feature(name) => name.clone(),
    }
}

fn operand(constraint: &Constraint) -> String {
    match constraint {
        Constraint::And(..) | Constraint::Or(..) => format!("({})", text(constraint)),
        _ => text(constraint),
    }
}
