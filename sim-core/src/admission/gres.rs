//! Makes the GPU and GRES options agree with each other and with the counts of nodes, tasks and CPUs.

use super::{Cause, JobDescription, Refusal, SubmitError};
use crate::Site;
use crate::matcher::narrow;
use crate::workload::{GresCount, Resources};

/// The same rules run twice, with more known the second time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Client,
    Controller,
}

/// All that a job asks of one resource of one type. Zero means that an option is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct GresRequest {
    /// The resource.
    pub name: String,
    /// Its type, if one is asked for.
    pub model: Option<String>,
    /// In the whole job, also where that follows from the count per task.
    pub per_job: u64,
    /// On each node.
    pub per_node: u64,
    /// On each socket.
    pub per_socket: u64,
    /// For each task.
    pub per_task: u64,
    /// In all, on the fewest nodes.
    pub total: u64,
}

impl GresRequest {
    /// Whether it is for whole GPUs.
    pub fn is_gpu(&self) -> bool {
        self.name == "gpu"
    }

    /// Whether it is for parts of a GPU.
    pub fn divides_gpu(&self) -> bool {
        matches!(self.name.as_str(), "shard" | "mps")
    }
}

/// Gathers the job's requests by resource and fills in the counts that they imply.
pub(super) fn reconcile(site: &Site, job: &mut JobDescription, side: Side) -> Result<Vec<GresRequest>, Refusal> {
    if side == Side::Controller && site.selection.linear && needs_cons_tres(&job.options.resources) {
        return Err(SubmitError::UnsupportedGres.into());
    }
    infer_tasks(job);
    let mut requests = gather(job);
    if let Some(unknown) = requests.iter().find(|request| !site.gres_types.contains(&request.name)) {
        return Err(SubmitError::InvalidGres.because(Cause::UnknownGres(unknown.name.clone())));
    }
    requests.retain(|request| request.total > 0);
    apply_tasks_per_gpu(&mut job.options.resources, &mut requests, site)?;
    check_gpus_present(&job.options.resources, &requests, site)?;
    for request in &mut requests {
        check_scopes(request, &job.options.resources).map_err(invalid)?;
        derive_nodes_and_sockets(request, job).map_err(invalid)?;
        derive_tasks(request, &mut job.options.resources, side).map_err(invalid)?;
        cap_nodes(request, job).map_err(invalid)?;
    }
    check_mixture(&requests)?;
    raise_cpus(site, job, &requests);
    Ok(requests)
}

fn invalid(note: String) -> Refusal {
    SubmitError::InvalidGres.because(Cause::Options).after([note])
}

fn needs_cons_tres(asked: &Resources) -> bool {
    let counts = [&asked.gpus, &asked.gpus_per_socket, &asked.gres_per_task];
    counts.iter().any(|list| !list.is_empty()) || asked.cpus_per_gpu.is_some() || asked.memory_per_gpu.is_some()
}

/// Options that count by task take their tasks from a fixed node count.
fn infer_tasks(job: &mut JobDescription) {
    let asked = &mut job.options.resources;
    let by_task = !asked.gres_per_task.is_empty() || asked.tasks_per_gpu.is_some();
    if let Some(nodes) = job.min_nodes.filter(|_| by_task && asked.tasks.is_none() && job.min_nodes == job.max_nodes) {
        let per_node = asked.tasks_per_gpu.or(asked.tasks_per_node).or(asked.cpus_per_task.is_none().then_some(1));
        asked.tasks = per_node.map(|tasks| nodes.saturating_mul(tasks));
    }
}

fn gather(job: &JobDescription) -> Vec<GresRequest> {
    let asked = &job.options.resources;
    let sockets = match (job.min_nodes, asked.sockets_per_node, asked.tasks.zip(asked.tasks_per_socket)) {
        (Some(nodes), Some(sockets), _) => nodes.saturating_mul(sockets),
        (_, _, Some((tasks, per_socket))) => tasks.div_ceil(per_socket.max(1)),
        (_, sockets, None) => sockets.unwrap_or(1),
    };
    let mut requests: Vec<GresRequest> = Vec::new();
    let mut add = |counts: &[GresCount], times: u32, field: fn(&mut GresRequest) -> &mut u64| {
        for GresCount { name, model, count } in counts {
            let known = requests.iter().position(|request| request.name == *name && request.model == *model);
            let position = known.unwrap_or_else(|| {
                requests.push(GresRequest { name: name.clone(), model: model.clone(), ..GresRequest::default() });
                requests.len() - 1
            });
            let request = &mut requests[position];
            *field(request) = *count;
            request.total = request.total.max(count.saturating_mul(times.into()));
        }
    };
    add(&asked.gpus, 1, |request| &mut request.per_job);
    add(&asked.gres, job.min_nodes.unwrap_or(1).max(1), |request| &mut request.per_node);
    add(&asked.gpus_per_socket, sockets, |request| &mut request.per_socket);
    add(&asked.gres_per_task, asked.tasks.unwrap_or(1), |request| &mut request.per_task);
    requests
}

fn total_gpus(requests: &[GresRequest]) -> u64 {
    requests.iter().filter(|request| request.is_gpu()).fold(0, |sum, request| sum.saturating_add(request.total))
}

/// `--ntasks-per-gpu` gives the tasks from the GPUs, or else the GPUs from the tasks.
fn apply_tasks_per_gpu(asked: &mut Resources, requests: &mut Vec<GresRequest>, site: &Site) -> Result<(), Refusal> {
    let Some(per_gpu) = asked.tasks_per_gpu.filter(|&tasks| tasks > 0) else { return Ok(()) };
    match (total_gpus(requests), asked.tasks) {
        (0, None) => {
            let text = "--ntasks-per-tres needs either a GRES GPU specification or a node/ntask specification";
            return Err(invalid(format!("gres_job_state_validate: {text}")));
        }
        (0, Some(_)) if !site.gres_types.iter().any(|name| name == "gpu") => {
            return Err(SubmitError::InvalidGres.because(Cause::UnknownGres("gpu".into())));
        }
        (0, Some(tasks)) if tasks < per_gpu => {}
        (0, Some(tasks)) if !tasks.is_multiple_of(per_gpu) => {
            return Err(invalid(format!("{FAILED}, -n/--ntasks has to be a multiple of --ntasks-per-gpu.")));
        }
        (0, Some(tasks)) => {
            let gpus = u64::from(tasks / per_gpu);
            requests.push(GresRequest { name: "gpu".into(), per_job: gpus, total: gpus, ..GresRequest::default() });
        }
        (gpus, _) => asked.tasks = Some(narrow(gpus).saturating_mul(per_gpu)),
    }
    Ok(())
}

fn check_gpus_present(asked: &Resources, requests: &[GresRequest], site: &Site) -> Result<(), Refusal> {
    let per_gpu = asked.memory_per_gpu.map(|memory| ("mem", memory.0));
    match per_gpu.or(asked.cpus_per_gpu.map(|cpus| ("cpus", cpus.into()))) {
        Some(_) if !site.gres_types.iter().any(|name| name == "gpu") => {
            Err(SubmitError::InvalidGres.because(Cause::UnknownGres("gpu".into())))
        }
        Some((what, amount)) if total_gpus(requests) == 0 => {
            Err(invalid(format!("Requested {what}_per_tres=gres/gpu:{amount} but did not request any GPU.")))
        }
        _ => Ok(()),
    }
}

const FAILED: &str = "Failed to validate job spec";

/// A wider scope must hold a narrower one.
fn check_scopes(request: &GresRequest, asked: &Resources) -> Result<(), String> {
    let GresRequest { name, per_job, per_node, per_socket, per_task, .. } = request;
    if (1..*per_node.max(per_socket).max(per_task)).contains(per_job) {
        Err(format!("Failed to ensure --{name}s >= --gres={name}/--{name}s-per-node >= --{name}s-per-socket"))
    } else if (1..*per_socket.max(per_task)).contains(per_node) {
        Err(format!("Failed to ensure --{name}s >= --{name}s-per-task"))
    } else if *per_socket > 0 && asked.sockets_per_node.is_none() {
        Err(format!("--{name}s-per-socket option requires --sockets-per-node specification"))
    } else {
        Ok(())
    }
}

/// How many of a narrower scope make up a wider one, if the job gives both.
fn quotient(wide: u64, narrow_scope: u64, uneven: impl FnOnce() -> String) -> Result<Option<u32>, String> {
    match wide.checked_rem(narrow_scope) {
        Some(0) if wide > 0 => Ok(Some(narrow(wide / narrow_scope))),
        Some(1..) => Err(uneven()),
        _ => Ok(None),
    }
}

/// Sets a count that the GRES options imply, unless the job gives another.
fn imply(count: &mut Option<u32>, implied: Option<u32>, differs: impl FnOnce() -> String) -> Result<(), String> {
    match (*count, implied) {
        (Some(given), Some(implied)) if given != implied => return Err(differs()),
        _ => *count = count.or(implied),
    }
    Ok(())
}

fn derive_nodes_and_sockets(request: &GresRequest, job: &mut JobDescription) -> Result<(), String> {
    // How Slurm prints a count that was not given.
    const ABSENT: u32 = u32::MAX - 1;
    let name = &request.name;
    let per_node = || format!("--gres={name}/--{name}s-per-node");
    let uneven = || format!("{FAILED}, --{name}s is not multiple of {}", per_node());
    if let Some(nodes) = quotient(request.per_job, request.per_node, uneven)? {
        let (least, most) = (job.min_nodes, job.max_nodes.unwrap_or(ABSENT));
        if least.is_some_and(|least| nodes < least) || nodes > most {
            return Err(format!(
                "{FAILED}. Based on --{name} and {} required nodes ({nodes}) doesn't fall between min_nodes ({}) and \
                 max_nodes ({most}) boundaries.",
                per_node(),
                least.unwrap_or(ABSENT)
            ));
        }
        (job.min_nodes, job.max_nodes) = (Some(nodes), Some(nodes));
    }
    let uneven = || format!("{FAILED}, {} not multiple of --{name}s-per-socket.", per_node());
    imply(&mut job.options.resources.sockets_per_node, quotient(request.per_node, request.per_socket, uneven)?, || {
        format!(
            "{FAILED}. Based on {} and --{name}s-per-socket required number of sockets differ from --sockets-per-node.",
            per_node()
        )
    })
}

fn derive_tasks(request: &mut GresRequest, asked: &mut Resources, side: Side) -> Result<(), String> {
    let (name, per_task) = (&request.name, request.per_task);
    if per_task == 0 {
        return Ok(());
    }
    let uneven = |wide: &str, stop: &str| format!("{FAILED}, {wide} not multiple of --{name}s-per-task{stop}");
    let differs = |other: &str, what: &str| format!("{FAILED}. Based on {other} and --{name}s-per-task {what}.");

    let job_option = format!("--{name}s");
    let tasks = quotient(request.per_job, per_task, || uneven(&job_option, ""))?;
    let agreed =
        imply(&mut asked.tasks, tasks, || differs(&job_option, "number of requested tasks differ from -n/--ntasks"));
    if side == Side::Client {
        agreed?;
    }
    let tasks = asked.tasks.ok_or_else(|| match name.as_str() {
        "gpu" => format!(
            "{FAILED}. --gpus-per-task or --tres-per-task used without either --gpus or -n/--ntasks is not allowed."
        ),
        _ => format!("{FAILED}. --tres-per-task used without -n/--ntasks is not allowed."),
    })?;
    request.per_job = per_task.saturating_mul(tasks.into());
    request.total = request.total.max(request.per_job);

    let node_option = format!("--gres={name}/--{name}s-per-node");
    imply(&mut asked.tasks_per_node, quotient(request.per_node, per_task, || uneven(&node_option, "."))?, || {
        differs(&node_option, "requested number of tasks per node differ from --ntasks-per-node")
    })?;
    let socket_option = format!("--{name}s-per-socket");
    imply(
        &mut asked.tasks_per_socket,
        quotient(request.per_socket, per_task, || uneven(&socket_option, "."))?,
        || differs(&socket_option, "requested number of tasks per sockets differ from --ntasks-per-socket"),
    )?;
    // `--cpus-per-gpu` reaches a typed request only after these checks.
    let cpus = asked.cpus_per_gpu.filter(|_| request.is_gpu() && request.model.is_none());
    imply(&mut asked.cpus_per_task, cpus.map(|cpus| cpus.saturating_mul(narrow(per_task))), || {
        differs("--cpus-per-gpu", "requested number of cpus differ from -c/--cpus-per-task")
    })
}

/// Every node needs at least one of the job's total.
fn cap_nodes(request: &GresRequest, job: &mut JobDescription) -> Result<(), String> {
    let total = narrow(request.per_job);
    if total > 0 {
        if job.min_nodes.is_some_and(|least| total < least) {
            return Err(format!("{FAILED}, --{}s < -N", request.name));
        }
        job.max_nodes = job.max_nodes.map(|most| most.min(total));
    }
    Ok(())
}

/// A job takes whole GPUs or parts of them, and names types always or never.
fn check_mixture(requests: &[GresRequest]) -> Result<(), Refusal> {
    if requests.iter().any(GresRequest::is_gpu) && requests.iter().any(GresRequest::divides_gpu) {
        return Err(SubmitError::InvalidGres.because(Cause::Options));
    }
    let also_typed = |name: &str| requests.iter().any(|other| other.name == name && other.model.is_some());
    if requests.iter().any(|request| request.model.is_none() && also_typed(&request.name)) {
        return Err(SubmitError::MixedGresTypes.because(Cause::Options));
    }
    Ok(())
}

fn raise_cpus(site: &Site, job: &mut JobDescription, requests: &[GresRequest]) {
    let (release, asked) = (site.release.behaviours(), &job.options.resources);
    if let Some(cpus) = asked.cpus_per_gpu.filter(|_| release.minimum_counts_cpus_per_gpu) {
        job.min_cpus = job.min_cpus.max(cpus.saturating_mul(narrow(total_gpus(requests))));
    }
    if let Some((cpus, tasks)) = asked.cpus_per_task.zip(asked.tasks)
        && release.minimum_counts_derived_tasks
        && !requests.is_empty()
    {
        job.min_cpus = job.min_cpus.max(cpus.saturating_mul(tasks));
    }
}
