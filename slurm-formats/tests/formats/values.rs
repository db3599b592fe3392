//! Single values and lists of names.

use jiff::tz::TimeZone;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sim_core::workload::Moment;
use sim_core::{DAY, HOUR, Limit, Mib, SimTime};
use slurm_formats::hostlist::{compress, count, expand, node_order};
use slurm_formats::values::{self, Clock};

#[test]
fn durations_have_slurms_six_forms() {
    let forms =
        [("90", 5400), ("1:30", 90), ("1:2:3", 3723), ("2-3", 183_600), ("2-3:4", 183_840), ("2-3:4:5", 183_845)];
    for (text, seconds) in forms {
        assert_eq!(values::duration(text), Ok(seconds), "{text}");
        assert_eq!(values::duration(&values::duration_text(seconds)), Ok(seconds));
    }
    assert_eq!(values::time_limit("infinite"), Ok(Limit::UNLIMITED));
    for text in ["", "1h", "1:2:3:4", "-5", "1-", "1.5", "99999999999", "99999-0"] {
        assert!(values::duration(text).is_err(), "{text}");
    }
}

#[test]
fn sizes_and_counts_take_suffixes() {
    for (text, size) in [("4000", 4000), ("64G", 65_536), ("1tb", 1 << 20), ("1025K", 2)] {
        assert_eq!(values::memory(text), Ok(Mib(size)));
    }
    assert_eq!(values::fractional_memory("1.50G"), Ok(Mib(1536)));
    assert!(["1.5G", "G", "4X", "-1", "999999999T"].iter().all(|text| values::memory(text).is_err()));
    assert_eq!(values::count::<u32>("2k"), Ok(2048));
    assert!(values::count::<u32>("4G").is_err());
}

#[test]
fn a_moment_without_a_date_is_the_next_such() {
    let (clock, now) = (Clock::default(), SimTime(13 * HOUR));
    let moments = [
        ("16:00", 16 * HOUR),
        ("noon", DAY + 12 * HOUR),
        ("4:30 PM", 16 * HOUR + 1800),
        ("tomorrow", DAY),
        ("2024-01-03", 2 * DAY),
        ("2024-01-03T08:00", 2 * DAY + 8 * HOUR),
        ("01/03/24-08:00:05", 2 * DAY + 8 * HOUR + 5),
        ("0103", 2 * DAY),
        ("010324", 2 * DAY),
        ("uts1704067260", 60),
        ("now+2hours", 15 * HOUR),
    ];
    for (text, second) in moments {
        assert_eq!(clock.time(text, now), Ok(SimTime(second)), "{text}");
    }
    assert_eq!(clock.moment("now+90", now), Ok(Moment::AfterSubmit(90)));
    assert!(["soon", "now+2fortnights", "2024-13-01", "9999-01-01"].iter().all(|text| clock.time(text, now).is_err()));
}

#[test]
fn local_dates_follow_daylight_saving() {
    let berlin = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    let clock = Clock::from_midnight_before(1_711_800_000, berlin).unwrap();
    assert_eq!(clock.text(SimTime::ZERO), "2024-03-30T00:00:00");
    assert_eq!(clock.time("2024-04-01", SimTime::ZERO), Ok(SimTime(47 * HOUR)));
}

#[test]
fn lists_expand_with_padding_and_several_brackets() {
    assert_eq!(expand("n[08-10],r[1-2]x[3,5] login").unwrap().join(" "), "n08 n09 n10 r1x3 r1x5 r2x3 r2x5 login");
    assert_eq!(count("n[1-1000]m[1-1000]"), Ok(1_000_000));
    for list in ["n[2-1]", "n[1", "n1]", "n[a]", "n[]", "n[1-4000000000]", "n[1-9999]m[1-9999]"] {
        assert!(expand(list).is_err(), "{list}");
    }
}

#[test]
fn lists_compress_as_slurm_prints_them() {
    for list in ["n1", "n[1-2]", "n[9-11]", "n[08-12,15],g1,login", "n[1,01]", "r1n[1-2],r2n1", "n[3,1-2]"] {
        assert_eq!(compress(expand(list).unwrap().iter().map(String::as_str)), list);
    }
}

#[test]
fn any_names_survive_compression() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..500 {
        let name = |random: &mut ChaCha8Rng| {
            let (prefix, width) = (["n", "r1-n", ""][random.random_range(0..3)], random.random_range(0..4));
            format!("{prefix}{:0width$}", random.random_range(7..13))
        };
        let names: Vec<String> = (0..8).map(|_| name(&mut random)).collect();
        assert_eq!(expand(&compress(names.iter().map(String::as_str))).unwrap(), names);
    }
}

#[test]
fn nodes_sort_by_the_value_of_their_numbers() {
    let mut names = ["n10", "n2", "g1", "n02", "n2a", "r10n1", "r9n12"];
    names.sort_by(|a, b| node_order(a, b));
    assert_eq!(names, ["g1", "n02", "n2", "n2a", "n10", "r9n12", "r10n1"]);
}
