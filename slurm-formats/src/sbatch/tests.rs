use sim_core::workload::{Constraint, Dependency, DependencyKind, GresCount, Moment};
use sim_core::{JobId, Mib};

use super::*;

fn with_context<T>(read: impl FnOnce(Context) -> T) -> T {
    read(Context { clock: &Clock::default(), submit: SimTime(100) })
}

fn read(line: &str) -> Result<Submission, InputError> {
    with_context(|context| Submission::from_line(line, Client::Sbatch, context))
}

fn options(line: &str) -> JobOptions {
    read(line).unwrap().options
}

#[test]
fn letters_bundle_and_names_abbreviate() {
    let long = read("--hold --overcommit --nodes=2 --partition=gpu --time=90");
    assert_eq!(read("-HON2 --part gpu -t 1:30:00"), long);
    assert_eq!(read("/usr/bin/sbatch -H -O -N 1 -N 2 -pgpu -t90 -o out --mail-t=END ./job.sh -N 9"), long);
}

#[test]
fn an_exact_name_wins_over_longer_ones() {
    assert_eq!(options("--mem 4G").resources.memory_per_node, Some(Mib(4096)));
    assert!(read("--mem-per=4G").unwrap_err().remedy.contains("--mem-per-cpu, --mem-per-gpu"));
}

#[test]
fn mistakes_are_named() {
    for (line, expected) in [
        ("--partitoin=gpu", "did you mean `--partition`"),
        ("-N", "--nodes needs a value"),
        ("--exclusive user -N2", "`user` is neither an option"),
        ("--mem=lots", "--mem: `lots` is not an amount"),
        ("-n 99999999999", "out of range"),
        ("--array=0-4000000000", "goes past 4000000"),
        ("-N1 : -N2", "heterogeneous"),
        ("--priority=5", "not simulated"),
        ("-C a&(b", "not a feature expression"),
        ("--pty", "sbatch has no option"),
    ] {
        let error = read(line).unwrap_err().to_string();
        assert!(error.contains(expected), "{line}: {error}");
    }
}

#[test]
fn a_zero_count_is_the_commands_own_refusal() {
    assert_eq!(options("-n0").client_error.unwrap(), "Invalid numeric value \"0\" for --ntasks.");
}

#[test]
fn a_time_of_zero_is_unlimited() {
    assert_eq!(read("-t 0").unwrap().time_limit, Some(Limit::UNLIMITED));
}

#[test]
fn gpu_types_may_start_with_digits() {
    let gpu = |model: &str, count| GresCount { name: "gpu".into(), model: Some(model.into()), count };
    assert_eq!(options("--gres=gpu:2080ti,gpu:1g.5gb:2,nic:0").resources.gres, [gpu("2080ti", 1), gpu("1g.5gb", 2)]);
    assert_eq!(options("--tres-per-task=cpu=4,gres/gpu:a100=2"), options("-c4 --gpus-per-task=a100:2"));
}

#[test]
fn features_join_from_left_to_right() {
    let feature = |name: &str| Box::new(Constraint::Feature(name.into()));
    let either = Box::new(Constraint::Or(feature("a"), feature("b")));
    assert_eq!(constraint("a|b&c"), Ok(Constraint::And(either, feature("c"))));
    assert_eq!(constraint("[a|b]"), Ok(Constraint::OneOf(vec![*feature("a"), *feature("b")])));
}

#[test]
fn dependencies_count_jobs_from_one() {
    let delayed = Dependency::On { kind: DependencyKind::After(600), job: JobId(2), task: Some(1) };
    assert_eq!(options("-d after:3_1+10,singleton").dependencies.conditions, [delayed, Dependency::Singleton]);
}

#[test]
fn directives_end_at_the_first_command() {
    let script = "#!/bin/sh\n#SBATCH -N2#two\n\n #SBATCH -n9\n#SBATCH -J 'a#b' -b now+60\nrun\n#SBATCH -N3\n";
    let options = with_context(|context| Submission::from_script(script, context)).unwrap().options;
    assert_eq!((options.resources.nodes, options.resources.tasks), (Some((2, 2)), None));
    assert_eq!((options.name.as_deref(), options.begin), (Some("a#b"), Some(Moment::AfterSubmit(60))));
    let error = with_context(|context| Submission::from_script("#!/bin/sh\n#SBATCH --mem 4 G\n", context));
    assert_eq!(error.unwrap_err().line, Some(2));
}

#[test]
fn printed_options_read_back_the_same() {
    for typed in [
        "-p a,b -A x -q high -N2-4 --use-min-nodes -n8 -c2 --mincpus=4 --ntasks-per-node=2 -B 2:4:1 -t 1:30",
        "--gres=gpu:a100:2,nic -G2 --gpus-per-node=1 --gpus-per-socket=1 --gpus-per-task=1 --mem=0 --tmp=2G",
        "--tres-per-task=gres/shard:2 --cpus-per-gpu=4 --mem-per-gpu=1000 --gres-flags=disable-binding -t0",
        "-C '[a*2&(b|c)*1&d*3]' --prefer 'a&(b|c)&[x|y]' -w n[1-3] -x n7 --exclusive=user -m '*:block'",
        "--exclusive -s -O --contiguous --spread-job -S2 -m plane=4 --switches=2@10 --segment=2 --hint=nomultithread",
        "-J \"it's mine\" --comment '$(x)' -b 16:00 --deadline now+1hour --nice -H --no-requeue -k -L a:2,b",
        "-a 1-9:2,10%3 -d afterok:1:2?after:3+5?singleton --kill-on-invalid-dep=no --time-min=5 --reservation=r",
    ] {
        let submission = read(typed).unwrap();
        let printed = line(&submission.options, submission.time_limit, &Clock::default());
        assert_eq!(read(&printed), Ok(submission), "{printed}");
    }
}
