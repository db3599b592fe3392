//! A site's `job_submit.lua`, run as Slurm runs it but within a sandbox.

mod constants;
mod job;
mod job_fields;
mod partitions;
mod patterns;
mod sandbox;

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;

use mlua::{Function, Table, Value};
use sim_core::admission::{JobDescription, RunningFilter, SubmitError, SubmitFilter, Verdict};
use sim_core::run::RunError;
use sim_core::{SimTime, Site, UserId};

use self::job::Job;
use self::partitions::Partitions;
use self::sandbox::Sandbox;
use crate::InputError;

/// The filter's text, ready to be loaded for each run.
#[derive(Clone, Debug)]
pub(crate) struct LuaFilter {
    pub path: PathBuf,
    pub source: Arc<str>,
    pub cluster_name: String,
}

struct Running {
    path: PathBuf,
    sandbox: Sandbox,
    submit: Function,
    /// Empty, so that every use of a field goes to `accessors`.
    job: Table,
    accessors: Table,
    partitions: Partitions,
}

impl LuaFilter {
    fn load(&self, site: &Site) -> mlua::Result<Running> {
        let sandbox = Sandbox::new(site.calendar)?;
        let lua = sandbox.lua();
        patterns::guard(&sandbox)?;
        constants::add(&sandbox, &self.cluster_name)?;
        sandbox.call(&sandbox.compile(&self.source)?, (), SimTime::ZERO)?.map_err(mlua::Error::runtime)?;
        let Value::Function(submit) = lua.globals().raw_get("slurm_job_submit")? else {
            return Err(mlua::Error::runtime("it defines no function slurm_job_submit"));
        };
        let (job, accessors) = (lua.create_table()?, lua.create_table()?);
        job.set_metatable(Some(accessors.clone()))?;
        Ok(Running { path: self.path.clone(), sandbox, submit, job, accessors, partitions: Partitions::default() })
    }
}

impl SubmitFilter for LuaFilter {
    fn start(&self, site: &Site) -> Result<Box<dyn RunningFilter>, RunError> {
        Ok(Box::new(self.load(site).map_err(|error| failure(&self.path, &error))?))
    }
}

impl RunningFilter for Running {
    fn submit(
        &mut self,
        site: &Site,
        user: UserId,
        user_name: &str,
        now: SimTime,
        description: &mut JobDescription,
    ) -> Result<Verdict, RunError> {
        self.judge(Job::new(site, user, user_name, now, description)).map_err(|error| failure(&self.path, &error))
    }
}

impl Running {
    fn judge(&mut self, job: Job<'_>) -> mlua::Result<Verdict> {
        let lua = self.sandbox.lua();
        let arguments = (&self.job, self.partitions.for_user(lua, job.site, job.user)?, job.user_id);
        let (now, job) = (job.now, RefCell::new(job));
        let outcome = lua.scope(|scope| {
            let get = |lua: &_, (_, name): (Value, mlua::String)| job.borrow_mut().get(lua, &name.to_str()?);
            let set = |_: &_, (_, name, value): (Value, mlua::String, Value)| {
                job.borrow_mut().set(&self.sandbox, &name.to_str()?, value)
            };
            self.accessors.raw_set("__index", scope.create_function(get)?)?;
            self.accessors.raw_set("__newindex", scope.create_function(set)?)?;
            self.sandbox.call(&self.submit, arguments, now)
        })?;
        let printed = self.sandbox.take_messages();
        let (text, error) = match outcome {
            Ok(code) => (printed, lua.coerce_number(code)?.and_then(constants::error).or(job.into_inner().invalid)),
            Err(fault) => {
                (fault, Some(SubmitError::Other("Lua function execution failed due to runtime error".into())))
            }
        };
        Ok(Verdict { messages: text.lines().filter(|line| !line.is_empty()).map(str::to_owned).collect(), error })
    }
}

fn failure(path: &std::path::Path, error: &mlua::Error) -> RunError {
    let remedy = "change the filter, or run without it: --ignore JobSubmitPlugins.lua";
    let message = sandbox::message(error).replace(sandbox::SCRIPT_NAME, "");
    let (line, problem) = match message.strip_prefix(':').and_then(|rest| rest.split_once(": ")) {
        Some((line, problem)) => (line.parse().ok(), problem),
        None => (None, message.as_str()),
    };
    let error = InputError::new(format!("the submit filter cannot run: {problem}"), remedy);
    RunError(InputError { line, ..error }.in_file(path).to_string())
}
