//! The lines of gres.conf.

use rustc_hash::FxHashMap;

use crate::conf::{Config, Line};
use crate::keys::{GRES, read};
use crate::notes::Notes;
use crate::values::{count, integer, is_any_of, items};
use crate::{InputError, hostlist};

/// The most devices of one name on a node.
pub(super) const MAX_DEVICES: u64 = 1024;

/// The most nodes that all lines name together.
const MAX_MENTIONS: usize = 2 * hostlist::MAX_NAMES;

/// One line that describes a resource.
pub(super) struct Record<'a> {
    pub name: &'a str,
    pub model: Option<&'a str>,
    /// One for each device.
    pub files: Vec<String>,
    pub count: u64,
    pub cores: Vec<u32>,
    pub links: Vec<i32>,
    pub explicit: bool,
}

/// gres.conf, with the lines that apply to each node.
#[derive(Default)]
pub(super) struct GresConf<'a> {
    pub records: Vec<Record<'a>>,
    /// Whether slurmd finds devices by itself.
    pub detects: bool,
    by_node: FxHashMap<String, Vec<usize>>,
    for_all: Vec<usize>,
}

impl<'a> GresConf<'a> {
    pub fn new(config: &'a Config, notes: &mut Notes) -> Result<Self, InputError> {
        let (mut conf, mut mentions) = (Self::default(), 0);
        for line in &config.gres {
            GRES.apply(&mut (), line, notes)?;
            conf.detects |= !is_any_of(line.value("AutoDetect"), &["", "off"]);
            if line.get("Name").is_none() {
                continue;
            }
            mentions += line.read("NodeName", hostlist::count)?.unwrap_or(0);
            if mentions > MAX_MENTIONS {
                return Err(line
                    .head()
                    .error(format!("the lines name nodes over {MAX_MENTIONS} times"), "check the ranges"));
            }
            let index = conf.records.len();
            conf.records.push(record(line)?);
            match line.read("NodeName", hostlist::expand)? {
                Some(names) => names.into_iter().for_each(|name| conf.by_node.entry(name).or_default().push(index)),
                None => conf.for_all.push(index),
            }
        }
        Ok(conf)
    }

    /// The positions of the records that name a node.
    pub fn naming(&self, node: &str) -> &[usize] {
        self.by_node.get(node).map_or(&[], Vec::as_slice)
    }

    /// Those records, followed by the ones for every node.
    pub fn with_general(&self, own: &[usize]) -> Vec<&Record<'a>> {
        own.iter().chain(&self.for_all).map(|&index| &self.records[index]).collect()
    }
}

fn record(line: &Line) -> Result<Record<'_>, InputError> {
    let either = |keys: [&str; 2]| keys.iter().find_map(|key| line.get(key));
    let files = match (either(["File", "Files"]), line.get("MultipleFiles")) {
        (Some(files), _) if files.read(hostlist::count)? as u64 > MAX_DEVICES => {
            return Err(files.error(format!("it names more than {MAX_DEVICES} devices"), "check the range"));
        }
        (Some(files), _) => files.read(hostlist::expand)?,
        (None, parts) => parts.iter().map(|parts| parts.value.clone()).collect(),
    };
    let links = either(["Links", "Link"]).map(|links| links.read(|text| items(text).map(integer).collect()));
    Ok(Record {
        name: line.value("Name"),
        model: line.get("Type").map(|model| model.value.as_str()),
        count: line.read("Count", count)?.unwrap_or(files.len().max(1) as u64),
        files,
        cores: either(["Cores", "CPUs"]).map(|cores| cores.read(read::ranges)).transpose()?.unwrap_or_default(),
        links: links.transpose()?.unwrap_or_default(),
        explicit: items(line.value("Flags")).any(|flag| flag.eq_ignore_ascii_case("explicit")),
    })
}
