//! scontrol commands.

use sim_core::site::{Access, Command, JobChange, NodeChange, PartitionState, Repeat, Reservation, ReservedNodes};
use sim_core::{HOUR, JobId, Limit, SimTime, Site};

use crate::helpers::*;

fn last_reservation(site: &Site) -> &Reservation {
    let Some((_, Command::Reserve(reservation))) = site.commands.last() else { panic!("{:?}", site.commands) };
    reservation
}

#[test]
fn commands_run_in_order_of_time() {
    let site = site(
        "",
        "@90 scontrol hold 2,3\n@30 scontrol update node=c[1-2] state=down reason='a b' ResumeAfter=10\n@95 scontrol update job=2 nice=-5",
    );
    let nodes = sim_core::NodeSet::of(6, [0, 1].map(sim_core::NodeId));
    let expected = [
        (30, Command::Nodes(nodes.clone(), NodeChange::Down)),
        (40, Command::Nodes(nodes, NodeChange::Resume)),
        (90, Command::Job(JobId(1), JobChange::Hold)),
        (90, Command::Job(JobId(2), JobChange::Hold)),
        (95, Command::Job(JobId(1), JobChange::Nice(-5))),
    ];
    assert_eq!(site.commands, expected.map(|(time, command)| (SimTime(time), command)));
}

#[test]
fn changes_at_the_start_are_part_of_the_configuration() {
    let site = site("", "scontrol update partition=gpu maxtime=60 nodes+=c4\nscontrol update nodename=c1 weight=5");
    assert_eq!((partition(&site, "gpu").max_time, node(&site, "c1").weight), (Limit::of_seconds(HOUR), 5));
    assert_eq!((names(&site, &partition(&site, "gpu").nodes), site.commands.len()), ("c4,g[01-02]".into(), 0));
}

#[test]
fn later_changes_to_a_partition_build_on_each_other() {
    let site =
        site("", "@10 scontrol create PartitionName=new Nodes=c1\n@20 scontrol update PartitionName=new State=DOWN");
    let [_, (SimTime(20), Command::Partition(id, last))] = &site.commands[..] else { panic!("{:?}", site.commands) };
    assert_eq!(site.partitions[*id].state, PartitionState::Inactive);
    assert_eq!((last.state, names(&site, &last.nodes)), (PartitionState::Down, "c1".into()));
}

#[test]
fn a_reservation_counts_from_its_command_and_keeps_its_start_when_updated() {
    let create =
        "@100 scontrol create res start=now+1hour dur=30 users=-ann nodecnt=1 partition=gpu flags=daily,maint name=r";
    let site =
        site("", &format!("{create}\n@200 scontrol update ReservationName=r duration+=15 flags-=maint users+=-bob"));
    let reservation = last_reservation(&site);
    assert_eq!((reservation.start, reservation.duration), (SimTime(100 + HOUR), Limit::of_minutes(45)));
    assert_eq!(reservation.nodes, ReservedNodes::Count(1, partition(&site, "gpu").nodes.clone()));
    assert_eq!((reservation.flags.repeat, reservation.flags.maintenance), (Some(Repeat::Daily), false));
    assert_eq!(reservation.users, Access::Deny(vec!["ann".into(), "bob".into()]));
}

#[test]
fn a_reservation_may_hold_cores_or_licences_and_gets_a_name() {
    let cores = site("", "scontrol create reservation starttime=now endtime=02:00 accounts=lab tres=cpu=12");
    let reservation = last_reservation(&cores);
    assert_eq!(
        (&*reservation.name, reservation.cores, reservation.duration),
        ("lab_1", Some(12), Limit::of_minutes(120))
    );
    assert!(matches!(reservation.nodes, ReservedNodes::Count(2, _)));
    let licences = site("Licenses=x:4", "scontrol create reservation starttime=now duration=9 users=ann licenses=x:2");
    assert_eq!(last_reservation(&licences).nodes, ReservedNodes::Listed(licences.no_nodes()));
}

#[test]
fn mistakes_are_named() {
    assert_mentions(&refusal("", "scontrol update nodename=c9 state=drain"), &["setup.txt:1", "`c9`"]);
    assert_mentions(&refusal("", "scontrol create reservation starttime=now nodes=c1 users=a"), &["Duration"]);
    assert_mentions(&refusal("", "@soon scontrol hold 1"), &["@3600"]);
    assert_mentions(&refusal("", "@5 scontrol delete ReservationName=r"), &["no reservation `r`"]);
    assert_mentions(&refusal("", "@5 scontrol update nodename=c1 weight=2"), &["--ignore weight"]);
}
