//! sacctmgr commands.

use sim_core::site::Command;
use sim_core::workload::{Job, JobOptions};
use sim_core::{OptionsId, SimTime, Site, UserId, Workload};

use crate::helpers::*;

const LAB: &str = "sacctmgr -i add qos high\nsacctmgr add account lab\nsacctmgr add user ann,bob account=lab\n";

fn allowed_qos(site: &Site, account: &str, user: &str) -> Vec<String> {
    let list = site.accounting.inherited(association(site, account, Some(user)).0, |it| it.qos.clone()).unwrap();
    list.iter().map(|&qos| site.accounting.qos[qos].name.clone()).collect()
}

fn one_job(user: &str, account: &str, qos: &str, is_history: bool) -> Workload {
    let options = JobOptions { account: Some(account.into()), qos: vec![qos.into()], ..JobOptions::default() };
    let (submit, user_id, options_id) = (SimTime::ZERO, UserId(0), OptionsId(0));
    let job = Job {
        submit,
        runtime: 1,
        time_limit: None,
        user: user_id,
        options: options_id,
        cancel: None,
        exit_status: 0,
        deferred: 0,
    };
    Workload {
        jobs: vec![job],
        options: vec![options],
        users: vec![user.into()],
        already_filtered: is_history,
        ..Workload::default()
    }
}

#[test]
fn abbreviations_and_word_order_do_not_matter() {
    let full = format!("{LAB}sacctmgr modify user where name=ann account=lab set MaxSubmitJobs=3 Fairshare=parent");
    let short =
        format!("{LAB}sudo /usr/bin/sacctmgr -i mod user set maxsub = 3 \\\n share=parent where ann Acct=LAB # why");
    assert_eq!(site("", &short).accounting, site("", &full).accounting);
    assert_eq!(association(&site("", &full), "lab", Some("ann")).1.per_user.submitted_jobs, Some(3));
}

#[test]
fn resources_merge_and_minus_one_clears() {
    let setup = "modify qos normal set MaxTRESPU=gres/gpu=2,cpu=8 MaxJobs=4\nmodify qos normal set MaxTRESPerUser=cpu=-1,mem=1G MaxJobsPU=-1";
    let accounting = site("", setup).accounting;
    assert_eq!(accounting.qos[0].per_user.tres, [("mem".to_owned(), 1024), ("gres/gpu".to_owned(), 2)]);
    assert_eq!((accounting.qos[0].per_user.jobs, accounting.tracked_tres), (None, vec!["gres/gpu".to_owned()]));
}

#[test]
fn a_relative_qos_list_follows_later_changes_above_it() {
    let site = site("", &format!("{LAB}add qos low\nmodify user ann set qos+=high\nmodify account lab set qos=low"));
    assert_eq!(allowed_qos(&site, "lab", "ann"), ["high", "low"]);
    assert_eq!(allowed_qos(&site, "lab", "bob"), ["low"]);
}

#[test]
fn the_first_account_is_the_default_until_another_is_named() {
    let setup =
        format!("{LAB}add account arts\nadd user ann,bob account=arts\nmodify user bob set DefaultAccount=arts");
    let site = site("", &setup);
    let defaults = [("lab", "ann"), ("arts", "ann"), ("lab", "bob"), ("arts", "bob")]
        .map(|(account, user)| association(&site, account, Some(user)).1.is_default);
    assert_eq!(defaults, [true, false, false, true]);
}

#[test]
fn later_commands_become_snapshots_that_keep_identifiers() {
    let site = site("", &format!("{LAB}@60 sacctmgr delete account lab\n@60 sacctmgr delete qos high"));
    let [(SimTime(60), Command::Accounting(later))] = &site.commands[..] else { panic!("{:?}", site.commands) };
    assert!(later.associations[association(&site, "lab", Some("bob")).0].deleted);
    assert_eq!((later.qos_named("high"), later.qos.len()), (None, 2));
}

#[test]
fn mistakes_are_named() {
    assert_mentions(
        &refusal("", &format!("{LAB}sacctmgr add user cy account=lag")),
        &["setup.txt:4", "did you mean `lab`"],
    );
    assert_mentions(&refusal("", "sacctmgr modify qos normal set MaxWal1=1"), &["`MaxWal1`", "QOS"]);
    assert_mentions(&refusal("", "sacctmgr modify qos normal MaxJobs=1"), &["`set`"]);
    assert_mentions(
        &refusal("", &format!("{LAB}add account sub parent=lab\nmodify account lab set parent=sub")),
        &["below itself"],
    );
    assert_mentions(&refusal("", "saccmgr add qos q"), &["did you mean `sacctmgr`"]);
}

#[test]
fn a_configured_database_that_was_not_given_lets_everybody_in() {
    let mut files =
        files("AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageEnforce=safe,qos", "").unwrap();
    files.admit_users_of(&one_job("cy", "arts", "fast", false));
    let built = build(&files).unwrap();
    let enforce = built.site.accounting.enforce;
    assert!(built.site.accounting.enabled && enforce.limits && !enforce.associations);
    assert_eq!(allowed_qos(&built.site, "arts", "cy"), ["normal", "fast"]);
    assert_mentions(&built.assumptions[0], &["No accounts were given"]);
}

#[test]
fn only_a_history_adds_to_a_given_database() {
    let users = |is_history| {
        let mut files = files("", LAB).unwrap();
        files.admit_users_of(&one_job("cy", "lab", "high", is_history));
        build(&files).unwrap().site.accounting.associations.iter().filter_map(|it| it.user.clone()).collect::<Vec<_>>()
    };
    assert_eq!(users(false), ["root", "ann", "bob"]);
    assert_eq!(users(true), ["root", "ann", "bob", "cy"]);
}
