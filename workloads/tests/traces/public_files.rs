//! Public traces, which are read where they lie beside the checkout. Without them this passes.

use std::path::Path;

use workloads::Trace;

use super::options;

const SONAR: &str = "JobID,JobIDRaw,User,Account,State,Start,End,AveCPU,AveDiskRead,AveDiskWrite,AveRSS,AveVMSize,\
    ElapsedRaw,ExitCode,Layout,MaxRSS,MaxVMSize,MinCPU,ReqCPUS,ReqMem,ReqNodes,Reservation,Submit,Suspended,SystemCPU,\
    TimelimitRaw,UserCPU,NodeList,Partition,AllocTRES,Priority,JobName";
const RUG: &str = "JobID,JobName,User,Partition,NodeList,NNodes,NCPUS,NTasks,State,Submit,Start,End,Timelimit,Elapsed,\
    TotalCPU,CPUTime,UserCPU,SystemCPU,ReqMem,MaxRSS,MaxVMSize,ReqTRES,AllocTRES,a,b,c,d,e,f,g,h,i,j,k,l,m,n,o";

/// Each file with its columns if it has no header, and the jobs that it gives or why it is refused.
const FILES: &[(&str, Option<&str>, Result<usize, &str>)] = &[
    ("classic/kth-sp2.swf.gz", None, Ok(28_467)),
    ("history/coare-saliksik-2020-no-conf/saliksik.swf.gz", None, Ok(19_760)),
    ("history/ub-micro-real-slurm/jobcomp.log", None, Ok(500)),
    ("history/ub-micro-real-slurm/sacct.psv", None, Ok(500)),
    ("history/ub-toolset-two-nodes/sacct.psv", Some("xdmod"), Ok(72)),
    ("history/xdmod-2016-no-conf/pozidriv.psv.gz", Some("xdmod"), Ok(11_704)),
    ("sacct/aalto-2019-reqgres.psv", None, Ok(2)),
    ("sacct/beluga-2021-trailing-pipe.psv", None, Err("no Submit")),
    ("sacct/fixed-width-end-elapsed.txt", None, Err("no Submit")),
    ("sacct/gcm-2020-reqgres-steps.psv", None, Err("68 job steps")),
    ("sacct/gcm-custom-delimiter-multiline.txt", None, Ok(2)),
    ("sacct/gcm-latin1-jobname.psv", None, Ok(2)),
    ("sacct/hyak-default-fixed-width.txt", None, Err("no Submit and no Start")),
    ("sacct/nrel-eagle-sample.csv", None, Ok(1000)),
    ("sacct/r-export-quoted.csv", None, Ok(6)),
    ("sacct/rug-2023-snowman-delimiter.txt", None, Err("--columns")),
    ("sacct/rug-2023-snowman-delimiter.txt", Some(RUG), Ok(100)),
    ("sacct/sarc-21.08.json", None, Ok(1)),
    ("sacct/sarc-22.05.json", None, Ok(1)),
    ("sacct/sarc-23.02.json", None, Ok(1)),
    ("sacct/sarc-23.11.json", None, Ok(1)),
    ("sacct/sonar-2025-noheader.psv", Some(SONAR), Ok(122)),
    ("sacct/ub-2021-all-fields.psv", None, Ok(12)),
    ("sacct/ub-2021-multiline-submitline.psv", None, Ok(2)),
    ("sacct/ub-arrays-noheader.psv", Some("xdmod"), Ok(1)),
    ("swf/KTH-SP2-1996-2.1-cln.swf.gz", None, Ok(28_467)),
    ("swf/LLNL-Thunder-2007-1.1-cln.swf.gz", None, Ok(113_613)),
];

#[test]
fn every_public_trace_is_read_or_refused_for_its_true_cause() {
    let inputs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/inputs");
    if !inputs.exists() {
        return;
    }
    for &(name, columns, expected) in FILES {
        match (Trace::read(&inputs.join(name), &options("UTC", columns)), expected) {
            (Ok(trace), Ok(jobs)) => {
                assert_eq!((trace.workload.jobs.len(), trace.rows.left_out.get("damaged")), (jobs, None), "{name}");
            }
            (Err(error), Err(cause)) => assert!(error.to_string().contains(cause), "{error}"),
            (outcome, _) => panic!("{name}: {:?}", outcome.map(|trace| trace.rows)),
        }
    }
}
