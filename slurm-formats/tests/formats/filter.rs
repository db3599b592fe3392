//! job_submit.lua and its sandbox. The recordings compare its fields and messages with real Slurm's.

use sim_core::admission::{JobDescription, SubmitError, Verdict};
use sim_core::workload::{Client, Exclusive};
use sim_core::{HOUR, Limit, Mib, SimTime, UserId};
use slurm_formats::sbatch::{Context, Submission};
use slurm_formats::values::Clock;
use slurm_formats::{SiteFiles, SiteText};

use crate::helpers::*;

/// Submits a job at 13:00 to a filter whose function has this body, which starts on line 2.
fn submit(body: &str, options: &str) -> Result<(Verdict, JobDescription), String> {
    let filter = format!("function slurm_job_submit(job, partitions, uid)\n{body}\nend");
    let conf = format!("{CLUSTER}JobSubmitPlugins=lua\nPartitionName=admin RootOnly=YES");
    let site = build(&SiteFiles::from_text(SiteText { conf: &conf, filter: &filter, ..SiteText::default() }).unwrap())
        .unwrap()
        .site;
    let now = SimTime(13 * HOUR);
    let typed =
        Submission::from_line(options, Client::Sbatch, Context { clock: &Clock::default(), submit: now }).unwrap();
    let mut job = JobDescription::new(&site, &typed.options, typed.time_limit).unwrap();
    let verdict =
        site.filter.as_ref().unwrap().start(&site).and_then(|mut it| it.submit(&site, UserId(0), "ann", now, &mut job));
    verdict.map(|verdict| (verdict, job)).map_err(|error| error.0)
}

#[test]
fn a_filter_changes_the_job() {
    let body = "job.partition = 'gpu'; job.time_limit = job.time_limit * 2; job.min_mem_per_cpu = 500; job.shared = 0
                job.gres = 'gpu:a100:' .. 4 / 2; job.admin_comment = 'x'; job.comment = job.admin_comment; job.site_factor = 7";
    let (verdict, job) = submit(body, "-t 30 --mem=1G").unwrap();
    let asked = &job.options.resources;
    assert_eq!(
        (verdict, job.time_limit, &job.options.partitions[..]),
        (Verdict::default(), Some(Limit::of_seconds(HOUR)), &["gpu".to_owned()][..])
    );
    assert_eq!(
        (asked.memory_per_node, asked.memory_per_cpu, asked.exclusive),
        (None, Some(Mib(500)), Some(Exclusive::Node))
    );
    assert_eq!((asked.gres[0].count, job.options.comment.as_deref(), job.options.nice), (2, Some("x"), -7));
}

#[test]
fn a_filter_sees_usable_partitions_and_the_simulated_time() {
    let body = "slurm.log_user('%s %s %d', tostring(partitions.admin), os.date('%F %H'), partitions.gpu.total_cpus)
                slurm.log_user('%d', os.time() - os.time{year = 2024, month = 1, day = 1})
                return slurm.ESLURM_INVALID_QOS";
    let expected =
        Verdict { messages: vec!["nil 2024-01-01 13 32".into(), "3600".into()], error: Some(SubmitError::InvalidQos) };
    assert_eq!(submit(body, "").unwrap().0, expected);
}

#[test]
fn the_filters_own_faults_refuse_the_job_and_can_be_caught() {
    let (verdict, _) = submit("return job.partition:upper()", "").unwrap();
    assert!(verdict.error.is_some() && verdict.messages[0].contains("job_submit.lua:2: attempt to index"));
    let body = "local ok, text = xpcall(function() error('no', 0) end, string.upper); slurm.log_user(text)";
    assert_eq!(submit(body, "").unwrap().0, Verdict { messages: vec!["NO".into()], error: None });
    assert_eq!(submit("job.features = '(('", "").unwrap().0.error, Some(SubmitError::InvalidFeature));
}

#[test]
fn guarded_patterns_match_and_fail_as_in_plain_lua() {
    let said = |call: &str| submit(&format!("slurm.log_user('%s', tostring({call}))"), "").unwrap().0.messages.concat();
    assert_eq!(said("('gpu:a100:4'):match('^%a+:(%w+):%d+$')"), "a100");
    assert_eq!(said("(('a-b'):gsub('%a', string.upper))"), "A-B");
    assert_eq!(said("('x,y'):gmatch('[^,]+')()"), "x");
    assert_eq!(said("select(2, ('a'):rep(500):find(('.*'):rep(30)))"), "500");
    assert_eq!(said("select(2, ('a'):rep(500):find(('a*'):rep(30) .. 'b', 1, true) or 0, 'none')"), "none");
    let faults = [
        ("string.find(nil, 'a')", "bad argument #1 to 'find' (string expected, got nil)"),
        ("('a'):match({})", "bad argument #1 to 'match' (string expected, got table)"),
        ("('a'):find('[a')", "malformed pattern (missing ']')"),
        ("('a'):gsub('a', function() error('no') end)", "no"),
    ];
    faults.iter().for_each(|(call, fault)| assert_eq!(said(call), format!("/etc/slurm/job_submit.lua:2: {fault}")));
}

#[test]
fn leaving_the_sandbox_ends_the_run_even_under_pcall() {
    let breaches = [
        ("io.open('groups.txt')", "io.open"),
        ("pcall(os.execute, 'id')", "os.execute"),
        ("pcall(require, 'socket')", "require"),
        ("loadstring('return 1')", "loadstring"),
        ("for id in pairs(slurm.jobs) do end", "slurm.jobs"),
        ("while true do pcall(function() while true do end end) end", "does not end"),
        ("local all = {} for i = 1, 1e9 do pcall(function() all[i] = ('x'):rep(1e6) .. i end) end", "memory"),
        ("while true do slurm.log_user(('x'):rep(1e4)) end", "messages"),
        ("local function f() return 1 + f() end f()", "without end"),
        ("pcall(string.find, ('a'):rep(1e6), ('a?'):rep(1e6))", "1000 repetitions"),
        ("if then", "unexpected symbol"),
    ];
    for (body, cause) in breaches {
        assert_mentions(&submit(body, "").unwrap_err(), &["job_submit.lua", cause, "--ignore JobSubmitPlugins.lua"]);
    }
    assert_mentions(&submit("\nio.open('x')", "").unwrap_err(), &["job_submit.lua:3: "]);
}
