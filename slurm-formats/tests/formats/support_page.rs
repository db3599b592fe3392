//! Keeps docs/slurm-support.md true. `UPDATE_DOCS=1 cargo test` rewrites its tables.

use std::collections::BTreeSet;
use std::fs;

use slurm_formats::support::{Section, Support, sections};

use crate::helpers::*;

const MARKER: &str = "<!-- A test writes the rest of this page. -->\n";
const RECORDED: &str = "Modelled, checked on real Slurm";

/// Each `(section, setting)` that some recording uses, in lower case.
fn recorded() -> BTreeSet<(String, String)> {
    let mut used = BTreeSet::new();
    for path in
        files_below(&in_workspace("tests/recordings")).iter().filter(|it| it.extension().is_some_and(|it| it == "conf"))
    {
        let file = path.file_name().unwrap().to_string_lossy();
        for line in fs::read_to_string(path).unwrap().to_lowercase().lines() {
            let pairs: Vec<(&str, &str)> =
                line.split('#').take(1).flat_map(str::split_whitespace).filter_map(|it| it.split_once('=')).collect();
            let defines = pairs
                .first()
                .map(|pair| pair.0)
                .filter(|key| ["nodename", "partitionname", "nodeset", "downnodes"].contains(key));
            let section = defines.filter(|_| file == "slurm.conf").unwrap_or(&file);
            for (key, value) in pairs {
                used.insert((section.to_owned(), key.to_owned()));
                let options = value.split(',').filter_map(|option| option.split('=').next()?.rsplit('/').next());
                used.extend(options.map(|option| (key.to_owned(), option.to_owned())));
            }
        }
    }
    used
}

fn table(section: &Section, is_checked: impl Fn(&str) -> bool) -> String {
    let mut rows: Vec<(u8, String, Vec<String>)> = Vec::new();
    for &(name, support) in &section.settings {
        let (rank, class) = match support {
            Support::Modelled if is_checked(name) => (0, RECORDED.to_owned()),
            Support::Modelled => (1, "Modelled, resting on the manual".to_owned()),
            Support::Assumed(sentence) => (2, format!("Assumed: {sentence}")),
            Support::NotModelled(what) => (3, format!("**Not modelled:** {what}")),
            Support::NoEffect => (4, "No effect on scheduling".to_owned()),
            Support::Own => (5, "Ours, not Slurm's".to_owned()),
        };
        match rows.iter_mut().find(|row| row.1 == class) {
            Some(row) => row.2.push(format!("`{name}`")),
            None => rows.push((rank, class, vec![format!("`{name}`")])),
        }
    }
    rows.sort();
    let rows: Vec<String> =
        rows.iter().map(|(_, class, names)| format!("| {class} | {} |\n", names.join(", "))).collect();
    format!("\n## {}\n\n| Class | Settings |\n|---|---|\n{}", section.name, rows.concat())
}

#[test]
fn the_page_lists_every_setting_and_claims_no_more_than_the_recordings_show() {
    let path = in_workspace("docs/slurm-support.md");
    let page = fs::read_to_string(&path).unwrap();
    let (recorded, updates) = (recorded(), std::env::var_os("UPDATE_DOCS").is_some());
    let tables = sections().into_iter().map(|section| {
        let own = page.split("\n## ").find(|part| part.lines().next() == Some(section.name)).unwrap_or_default();
        let claimed = own.lines().find(|row| row.contains(RECORDED)).unwrap_or_default();
        table(&section, |name| {
            recorded.contains(&(section.name.to_lowercase(), name.to_lowercase()))
                && (updates || claimed.contains(&format!("`{name}`")))
        })
    });
    let expected = format!("{}{MARKER}{}", page.split_once(MARKER).unwrap().0, tables.collect::<String>());
    if updates {
        fs::write(path, expected).unwrap();
    } else {
        assert!(page == expected, "docs/slurm-support.md is out of date; run this test with UPDATE_DOCS=1");
    }
}

#[test]
fn every_cluster_wide_key_behaves_as_its_class_says() {
    for &(name, support) in &sections()[0].settings {
        let result = build(&files(&format!("{name}=something"), "").unwrap());
        match support {
            Support::NoEffect => assert_eq!(result.unwrap().assumptions, [""; 0], "{name}"),
            Support::Assumed(sentence) => assert_eq!(result.unwrap().assumptions, [format!("{sentence}.")]),
            Support::NotModelled(_) => assert_mentions(&result.unwrap_err().remedy, &[&format!("--ignore {name}")]),
            Support::Modelled | Support::Own => {}
        }
    }
}
