//! Every key of Slurm's configuration files, with what it does here.
//!
//! The same tables interpret a configuration, check the keys of `--set` and write the page on supported settings.

/// A key whose value is read into a field.
macro_rules! field {
    ($name:literal, $($field:ident).+, $reader:expr) => {
        Key {
            name: $name,
            effect: Effect::Value(|target, value| {
                target.$($field).+ = $reader(value)?;
                Ok(())
            }),
        }
    };
}

/// An option without a value, which sets a field.
macro_rules! flag {
    ($name:literal, $($field:ident).+) => {
        flag!($name, $($field).+, true)
    };
    ($name:literal, $($field:ident).+, $value:expr) => {
        Key { name: $name, effect: Effect::Flag(|target| target.$($field).+ = $value) }
    };
}

mod cluster;
mod companions;
mod inert;
mod node;
mod options;
mod partition;
pub(crate) mod read;
mod scheduler_parameters;
pub mod support;

pub(crate) use self::cluster::{CLUSTER, Cluster, Network};
pub(crate) use self::companions::{DOWN_NODES, GRES, NODE_SET, TOPOLOGY};
pub(crate) use self::node::{NODE, NodeLine, node_state};
pub(crate) use self::partition::PARTITION;
use crate::conf::{Line, Pair, option_name};
use crate::notes::Notes;
use crate::values::{closest, did_you_mean, is_any_of, items, quoted};
use crate::{InputError, Origin};

/// The keys of one kind of line, or the options of one list.
pub(crate) struct Table<T: 'static> {
    /// What one entry is called in a message.
    pub entry: &'static str,
    /// Applied in this order, so that of two keys for one field the later wins.
    pub keys: &'static [Key<T>],
    /// The keys without effect on scheduling, separated by spaces.
    pub inert: &'static str,
    pub unknown: Unknown,
}

pub(crate) struct Key<T: 'static> {
    pub name: &'static str,
    pub effect: Effect<T>,
}

/// What a key does.
pub(crate) enum Effect<T: 'static> {
    Value(fn(&mut T, &str) -> Result<(), Objection>),
    /// A value for something that Slurm has no setting for.
    Own(fn(&mut T, &str) -> Result<(), Objection>),
    Flag(fn(&mut T)),
    /// A list of options, or the name of a plug-in.
    List(&'static Table<T>),
    /// Modelled by code that looks the key up itself.
    LookedUp,
    /// Passes with this assumption, unless it is off.
    Assumed(&'static str),
    /// Stops the run, unless it is off. The text says what it stands for.
    Unmodelled(&'static str),
}

/// What becomes of an entry that a table lacks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unknown {
    Refused,
    /// Slurm passes over it, which deserves a note.
    Disregarded,
    /// It is a site's own plug-in.
    PlugIn,
    /// The table names all entries that matter.
    Inert,
}

/// Why a value was not taken.
pub(crate) enum Objection {
    Bad(InputError),
    /// Slurm keeps its default for a value outside this range.
    OutOfRange(i64, i64),
    /// This value stands for something that is not modelled.
    Unmodelled(&'static str),
}

impl From<InputError> for Objection {
    fn from(error: InputError) -> Self {
        Self::Bad(error)
    }
}

const fn key<T>(name: &'static str, effect: Effect<T>) -> Key<T> {
    Key { name, effect }
}

/// Whether a value leaves its feature switched off.
pub(crate) fn is_off(value: &str) -> bool {
    is_any_of(option_name(value), &["", "none", "no", "0", "all"])
}

impl<T> Table<T> {
    pub fn find(&self, name: &str) -> Option<&'static Key<T>> {
        self.keys.iter().find(|key| key.name.eq_ignore_ascii_case(name))
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<T> {
        self.keys.iter().map(|key| key.name).chain(self.inert.split_ascii_whitespace())
    }

    /// The manual's spelling of a key.
    pub fn spelling(&self, name: &str) -> Result<&'static str, InputError> {
        self.names().find(|known| known.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let remedy = did_you_mean(name, self.names(), "look it up in Slurm's manual");
            InputError::new(format!("{} is not a {}", quoted(name), self.entry), remedy)
        })
    }

    /// Interprets a line.
    pub fn apply(&self, target: &mut T, line: &Line, notes: &mut Notes) -> Result<(), InputError> {
        self.apply_within(None, target, line, notes)
    }

    /// `list` is the pair whose options make up `line`, if any.
    fn apply_within(
        &self,
        list: Option<&Pair>,
        target: &mut T,
        line: &Line,
        notes: &mut Notes,
    ) -> Result<(), InputError> {
        let position = |pair: &Pair| self.keys.iter().position(|key| pair.is(key.name));
        let mut pairs: Vec<(Option<usize>, &Pair)> = line.pairs.iter().map(|pair| (position(pair), pair)).collect();
        pairs.sort_by_key(|&(position, _)| position);
        for (position, pair) in pairs {
            let setting = Setting { pair, list };
            match position {
                Some(position) => self.keys[position].apply(target, setting, notes)?,
                None => self.pass_over(setting, notes)?,
            }
        }
        Ok(())
    }

    fn pass_over(&self, setting: Setting<'_>, notes: &mut Notes) -> Result<(), InputError> {
        let Pair { key, origin, .. } = setting.pair;
        let Err(mut error) = self.spelling(key) else { return Ok(()) };
        match self.unknown {
            Unknown::Inert => {}
            Unknown::PlugIn => setting.stop("a site's own plug-in", notes),
            Unknown::Disregarded if *origin != Origin::Set => {
                let likely = closest(key, self.names()).map(|name| format!(" (for {name}?)")).unwrap_or_default();
                let sentence = "These options are unknown and have no effect, as in Slurm";
                notes.assume_of(sentence, format!("{}{likely}", quoted(&setting.key())));
            }
            Unknown::Disregarded | Unknown::Refused => {
                error.remedy += &format!(" (--ignore {} runs without it)", setting.key());
                return Err(origin.blame(error));
            }
        }
        Ok(())
    }
}

impl<T> Key<T> {
    fn apply(&self, target: &mut T, setting: Setting<'_>, notes: &mut Notes) -> Result<(), InputError> {
        let pair = setting.pair;
        let is_on = (setting.list.is_some() && pair.value.is_empty()) || !is_off(&pair.value);
        match self.effect {
            Effect::Value(read) | Effect::Own(read) => {
                return read(target, setting.value(notes)).or_else(|objection| setting.object(objection, notes));
            }
            Effect::List(table) => return table.apply_within(Some(pair), target, &options_of(pair), notes),
            Effect::Flag(set) => set(target),
            Effect::Assumed(sentence) if is_on => notes.assume(sentence),
            Effect::Unmodelled(what) if is_on => setting.stop(what, notes),
            Effect::LookedUp | Effect::Assumed(_) | Effect::Unmodelled(_) => {}
        }
        Ok(())
    }
}

/// A list's options as a line. Slurm heeds the first of two with one name.
pub(crate) fn options_of(list: &Pair) -> Line {
    let mut line = Line::default();
    for option in items(&list.value).take(crate::conf::MAX_PAIRS) {
        let value = option.split_once('=').map_or("", |(_, value)| value);
        line.offer(Pair::new(option_name(option), value, &list.origin));
    }
    line
}

/// A pair, with the list that it is an option of.
#[derive(Clone, Copy)]
struct Setting<'a> {
    pair: &'a Pair,
    list: Option<&'a Pair>,
}

impl<'a> Setting<'a> {
    /// Options with values are numbers, of which Slurm reads the leading digits.
    fn value(self, notes: &mut Notes) -> &'a str {
        let value = self.pair.value.as_str();
        let end = value.find(|c: char| !c.is_ascii_digit()).filter(|&end| end > 0);
        let Some(end) = end.filter(|_| self.list.is_some() && self.pair.origin != Origin::Set) else { return value };
        notes.assume_of("Slurm reads only the leading digits of these options", self.pair.to_string());
        &value[..end]
    }

    /// What `--ignore` takes to drop this setting and no other.
    fn key(self) -> String {
        match self.list {
            Some(list) if items(&list.value).count() > 1 || list.key.ends_with("Parameters") => {
                format!("{}.{}", list.key, self.pair.key)
            }
            list => list.unwrap_or(self.pair).key.clone(),
        }
    }

    fn stop(self, what: &str, notes: &mut Notes) {
        let text = self.list.map_or_else(|| self.pair.to_string(), |list| format!("{}={}", list.key, self.pair.key));
        notes.unmodelled(&self.key(), format!("{} ({what})", quoted(&text)), &self.pair.origin);
    }

    fn object(self, objection: Objection, notes: &mut Notes) -> Result<(), InputError> {
        match objection {
            Objection::Bad(error) => return Err(self.pair.blame(error)),
            Objection::OutOfRange(least, most) if self.pair.origin == Origin::Set => {
                let problem = format!("Slurm would not heed {}", quoted(&self.pair.value));
                return Err(self.pair.error(problem, format!("choose a value from {least} to {most}")));
            }
            Objection::OutOfRange(..) => {
                notes.assume_of("These values are out of range, so Slurm uses its defaults", self.pair.to_string());
            }
            Objection::Unmodelled(what) => self.stop(what, notes),
        }
        Ok(())
    }
}
