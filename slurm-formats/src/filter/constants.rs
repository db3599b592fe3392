//! The table `slurm`: constants, return codes and logging.

use mlua::{Function, Lua, MultiValue, Table, Value};
use sim_core::admission::SubmitError::{self, *};

use super::sandbox::Sandbox;

pub(super) const NO_VAL16: f64 = 65_534.0;
pub(super) const NO_VAL: f64 = 4_294_967_294.0;
pub(super) const INFINITE: f64 = 4_294_967_295.0;
pub(super) const NO_VAL64: f64 = u64::MAX as f64;
pub(super) const MEM_PER_CPU: f64 = (1_u64 << 63) as f64;
pub(super) const NICE_OFFSET: f64 = 2_147_483_648.0;
pub(super) const SHARED_FORCE: f64 = 32_768.0;

pub(super) const KILL_INV_DEP: u64 = 1;
pub(super) const NO_KILL_INV_DEP: u64 = 1 << 1;
pub(super) const GRES_ENFORCE_BIND: u64 = 1 << 4;
pub(super) const SPREAD_JOB: u64 = 1 << 8;
pub(super) const USE_MIN_NODES: u64 = 1 << 9;
pub(super) const GRES_DISABLE_BIND: u64 = 1 << 19;

const NUMBERS: [(&str, f64); 24] = [
    ("SUCCESS", 0.0),
    ("SLURM_SUCCESS", 0.0),
    ("ERROR", -1.0),
    ("FAILURE", -1.0),
    ("SLURM_ERROR", -1.0),
    ("INFINITE", INFINITE),
    ("INFINITE64", NO_VAL64),
    ("NO_VAL", NO_VAL),
    ("NO_VAL8", 254.0),
    ("NO_VAL16", NO_VAL16),
    ("NO_VAL64", NO_VAL64),
    ("MEM_PER_CPU", MEM_PER_CPU),
    ("NICE_OFFSET", NICE_OFFSET),
    ("SHARED_FORCE", SHARED_FORCE),
    ("JOB_SHARED_NONE", 0.0),
    ("JOB_SHARED_OK", 1.0),
    ("JOB_SHARED_USER", 2.0),
    ("JOB_SHARED_MCS", 3.0),
    ("KILL_INV_DEP", KILL_INV_DEP as f64),
    ("NO_KILL_INV_DEP", NO_KILL_INV_DEP as f64),
    ("GRES_ENFORCE_BIND", GRES_ENFORCE_BIND as f64),
    ("SPREAD_JOB", SPREAD_JOB as f64),
    ("USE_MIN_NODES", USE_MIN_NODES as f64),
    ("GRES_DISABLE_BIND", GRES_DISABLE_BIND as f64),
];

/// The codes that the controller's own checks return too, less `ESLURM_`.
static KNOWN_ERRORS: [(&str, i32, SubmitError); 34] = [
    ("INVALID_PARTITION_NAME", 2000, InvalidPartition),
    ("DEFAULT_PARTITION_NOT_SET", 2001, NoDefaultPartition),
    ("ACCESS_DENIED", 2002, AccessDenied),
    ("JOB_MISSING_REQUIRED_PARTITION_GROUP", 2003, GroupNotPermitted),
    ("REQUESTED_NODES_NOT_IN_PARTITION", 2004, NodesOutsidePartition),
    ("TOO_MANY_REQUESTED_CPUS", 2005, TooManyCpus),
    ("INVALID_NODE_COUNT", 2006, InvalidNodeCount),
    ("REQUESTED_NODE_CONFIG_UNAVAILABLE", 2014, NodeConfiguration),
    ("REQUESTED_PART_CONFIG_UNAVAILABLE", 2015, PartitionConfiguration),
    ("NODES_BUSY", 2016, NodesBusy),
    ("INVALID_NODE_NAME", 2018, InvalidNodeName),
    ("BAD_TASK_COUNT", 2025, InvalidTaskCount),
    ("INVALID_FEATURE", 2029, InvalidFeature),
    ("DEPENDENCY", 2038, Dependency),
    ("INVALID_TASK_MEMORY", 2044, TaskMemory),
    ("INVALID_ACCOUNT", 2045, InvalidAccount),
    ("INVALID_LICENSES", 2048, InvalidLicence),
    ("ACCOUNTING_POLICY", 2050, AccountingPolicy),
    ("INVALID_TIME_LIMIT", 2051, InvalidTimeLimit),
    ("RESERVATION_ACCESS", 2052, ReservationAccess),
    ("RESERVATION_INVALID", 2053, InvalidReservation),
    ("RESERVATION_NOT_USABLE", 2056, ReservationNotUsable),
    ("INVALID_QOS", 2066, InvalidQos),
    ("PARTITION_NOT_AVAIL", 2070, PartitionClosed),
    ("CIRCULAR_DEPENDENCY", 2071, CircularDependency),
    ("INVALID_GRES", 2072, InvalidGres),
    ("INVALID_ARRAY", 2081, InvalidArray),
    ("INVALID_GRES_TYPE", 2119, MixedGresTypes),
    ("UNSUPPORTED_GRES", 2122, UnsupportedGres),
    ("INVALID_NICE", 2123, InvalidNice),
    ("INVALID_TIME_MIN_LIMIT", 2124, InvalidTimeMin),
    ("PARTITION_ASSOC", 2130, PartitionAssociation),
    ("INVALID_PREFER", 2133, InvalidPreference),
    ("MISSING_TIME_LIMIT", 8000, MissingTimeLimit),
];

/// Further codes that filters return, with what sbatch prints for them.
const OTHER_ERRORS: [(&str, i32, &str); 20] = [
    ("JOB_MISSING_SIZE_SPECIFICATION", 2008, "Job size specification needs to be provided"),
    ("JOB_SCRIPT_MISSING", 2009, "Job script not specified"),
    ("USER_ID_MISSING", 2010, "Invalid user id"),
    ("INVALID_JOB_ID", 2017, "Invalid job id specified"),
    ("BAD_DIST", 2023, "Task distribution specification invalid"),
    ("NOT_SUPPORTED", 2036, "Requested operation not supported on this system"),
    ("DISABLED", 2037, "Requested operation is presently disabled"),
    ("BATCH_ONLY", 2039, "Only batch jobs are accepted or processed"),
    ("LICENSES_UNAVAILABLE", 2040, "Licenses currently unavailable"),
    ("INVALID_TIME_VALUE", 2054, "Invalid time specified"),
    ("INVALID_WCKEY", 2057, "Invalid wckey specification"),
    ("NODE_NOT_AVAIL", 2068, "Required node not available (down, drained or reserved)"),
    ("INVALID_CPU_COUNT", 2069, "CPU count specification invalid"),
    ("INTERNAL", 2090, "Slurm internal error, contact system administrator"),
    ("PARTITION_DOWN", 2101, "Partition in DOWN state"),
    ("DUPLICATE_GRES", 2102, "Duplicate generic resource (gres) specification"),
    ("SUBMISSIONS_DISABLED", 2105, "System submissions disabled"),
    ("INVALID_TRES", 2115, "Invalid Trackable RESource (TRES) specification"),
    ("BAD_THREAD_PER_CORE", 2132, "Cannot request more threads per core than the job allocation"),
    ("INSUFFICIENT_GRES", 2134, "Insufficient GRES available in allocation"),
];

/// The error that a return code stands for; `None` for success.
pub(super) fn error(code: f64) -> Option<SubmitError> {
    let code = code as i32;
    if let Some((.., error)) = KNOWN_ERRORS.iter().find(|entry| entry.1 == code) {
        return Some(error.clone());
    }
    let words = match (code, OTHER_ERRORS.iter().find(|entry| entry.1 == code)) {
        (0, _) => return None,
        (_, Some((.., words))) => (*words).to_owned(),
        (..0, None) => "Unspecified error".to_owned(),
        (_, None) => std::io::Error::from_raw_os_error(code).to_string(),
    };
    Some(Other(words.split(" (os error").next().unwrap_or(&words).to_owned()))
}

/// Sets the global table `slurm`.
pub(super) fn add(sandbox: &Sandbox, cluster_name: &str) -> mlua::Result<()> {
    let lua = sandbox.lua();
    let slurm = lua.create_table_from(NUMBERS)?;
    let codes = KNOWN_ERRORS.iter().map(|it| (it.0, it.1)).chain(OTHER_ERRORS.iter().map(|it| (it.0, it.1)));
    codes.into_iter().try_for_each(|(name, code)| slurm.raw_set(format!("ESLURM_{name}"), code))?;
    slurm.raw_set("CLUSTER_NAME", cluster_name)?;

    add_logging(lua, &slurm, sandbox.message_writer()?)?;
    let minutes = |_: &Lua, text: String| {
        let limit = crate::keys::read::limit(&text).map(super::job_fields::minutes);
        Ok(limit.unwrap_or(NO_VAL))
    };
    slurm.raw_set("time_str2mins", lua.create_function(minutes)?)?;
    // A code that is missing here must refuse the job, where nil would let it through.
    let breach = sandbox.breacher();
    let missing = move |lua: &Lua, (_, name): (Value, String)| match name.as_str() {
        "jobs" | "reservations" => Err(breach(lua, &format!("it uses slurm.{name}, which is not simulated"))),
        _ => Ok(name.starts_with("ESLURM_").then_some(-1)),
    };
    slurm.set_metatable(Some(lua.create_table_from([("__index", lua.create_function(missing)?)])?))?;
    lua.globals().raw_set("slurm", slurm)
}

/// The controller's log goes nowhere, but a bad format fails as it does in Slurm.
fn add_logging(lua: &Lua, slurm: &Table, tell_user: Function) -> mlua::Result<()> {
    let format: Function = lua.globals().get::<Table>("string")?.get("format")?;
    for level in ["error", "info", "verbose", "debug", "debug2", "debug3", "debug4"] {
        slurm.raw_set(format!("log_{level}"), &format)?;
    }
    for name in ["log", "error"] {
        slurm.raw_set(name, lua.create_function(|_, _: MultiValue| Ok(()))?)?;
    }
    slurm.raw_set("user_msg", &tell_user)?;
    let log_user = move |_: &Lua, arguments: MultiValue| tell_user.call::<()>(format.call::<Value>(arguments)?);
    slurm.raw_set("log_user", lua.create_function(log_user)?)
}
