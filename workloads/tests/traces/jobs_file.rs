use sim_core::SimTime;
use sim_core::workload::{Client, Moment};

use super::{jobs, read, refusal};

const CLEAN: &str = "submit,runtime,user,sbatch\n0,60,ada,-N2 -t 5\n10,1200,bob,\"-p a,b -J 'my job'\"\n";

#[test]
fn a_file_as_people_save_it_gives_the_clean_result() {
    assert_eq!(jobs(&read(CLEAN)), ["1 0 60 -N 2 -t 5", "2 10 1200 -p a,b -J 'my job'"]);
    for saved in [
        "My jobs\n\nsep=;\nSubmit;RUNTIME ;User;sbatch;\n0;60.0;ada;-N2 -t 5;\n;;;;\n1e1;1200;bob;-p a,b -J 'my job';\n",
        "sbatch\tnote\tuser\truntime\tsubmit\r\n-N2 -t 5\tx\tada\t60\t0\r\n \r\n-p a,b -J 'my job'\t\tbob\t1200\t10",
        "submit, runtime, user, sbatch\n0, 60, ada, sbatch -N2 -t 5 job.sh\n10, 1200, bob, \"-p a,b -J 'my job'\"\n",
    ] {
        assert_eq!(jobs(&read(saved)), jobs(&read(CLEAN)), "{saved}");
    }
}

#[test]
fn optional_columns_are_read_and_written_back() {
    let text =
        "submit,runtime,user,sbatch,cancel,exit,command\n0,60,ada,-n 2,30,3,srun\n5,60,bob,-d afterok:1,,0,sbatch\n";
    let trace = read(text);
    let job = trace.workload.jobs[0];
    assert_eq!((job.cancel, job.exit_status), (Some(SimTime(30)), 3));
    assert_eq!(trace.workload.options[job.options].client, Client::Srun);
    let mut written = Vec::new();
    workloads::jobs_file::write(&mut written, &trace).unwrap();
    assert_eq!(String::from_utf8(written).unwrap(), text);
}

#[test]
fn like_jobs_share_their_options() {
    let workload = read("submit,runtime,user,sbatch\n0,1,a,-N2 -t5\n0,1,b,--nodes=2 -t9 -o x\n").workload;
    assert_eq!(workload.options.len(), 1);
}

#[test]
fn a_time_of_day_is_the_next_one_after_each_submission() {
    let workload = read("submit,runtime,user,sbatch\n0,1,a,-b 01:00\n7200,1,a,-b 01:00\n").workload;
    let begins: Vec<_> = workload.jobs.iter().map(|job| workload.options[job.options].begin).collect();
    assert_eq!(begins, [3600, 90_000].map(|second| Some(Moment::At(SimTime(second)))));
}

#[test]
fn mistakes_are_refused_with_their_line() {
    for (rows, expected) in [
        ("0,1,a,\n\n5,soon,a,\n", "jobs:4: runtime is `soon`"),
        ("0,1.000,a,\n", "jobs:2: runtime is `1.000`"),
        ("-5,1,a,\n", "jobs:2: submit is -5 s"),
        ("99999999999999999999,1,a,\n", "jobs:2: submit is"),
        ("0,1,,\n", "jobs:2: the row has no user"),
        ("0,1,a,-p a,b\n", "jobs:2: the row has 5 cells"),
        ("0,1,a,--nodez=2\n", "did you mean `--nodes`"),
        ("0,1,a,--array=0-4000000000\n", "jobs:2: --array"),
        ("", "has no jobs"),
    ] {
        let error = refusal(&format!("submit,runtime,user,sbatch\n{rows}"));
        assert!(error.contains(expected), "{rows}: {error}");
    }
    assert!(refusal("submit,runtime,user\n0,1,a\n").contains("jobs:1: the header has no column `sbatch`"));
}

#[test]
fn too_many_array_tasks_are_refused() {
    let rows = "0,1,a,--array=0-999999\n".repeat(51);
    assert!(refusal(&format!("submit,runtime,user,sbatch\n{rows}")).contains("jobs:52: there are more than 50000000"));
}
