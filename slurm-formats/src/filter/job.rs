//! One submission as the filter reads and writes it.

use mlua::{IntoLua, Lua, Value};
use sim_core::admission::{JobDescription, SubmitError};
use sim_core::site::Association;
use sim_core::workload::Client;
use sim_core::{AssocId, SimTime, Site, UserId};

use super::constants::{NO_VAL, NO_VAL16};
use super::job_fields::{Field, field};
use super::sandbox::{Sandbox, located};

/// Fields without bearing on scheduling, which a filter can write and read back.
const INERT: &str = "acctg_freq admin_comment batch_features burst_buffer clusters container cpu_freq_gov cpu_freq_max \
                     cpu_freq_min delay_boot environment extra mail_type mail_user max_cpus mcs_label reboot script \
                     selinux_context site_factor std_err std_in std_out tres_bind tres_freq wckey work_dir";

pub(super) struct Job<'a> {
    pub site: &'a Site,
    pub user: &'a str,
    pub user_id: u32,
    pub now: SimTime,
    pub description: &'a mut JobDescription,
    /// What the controller will say of a value that the filter wrote.
    pub invalid: Option<SubmitError>,
    inert: Vec<(String, Value)>,
}

impl<'a> Job<'a> {
    pub fn new(site: &'a Site, id: UserId, user: &'a str, now: SimTime, description: &'a mut JobDescription) -> Self {
        Self { site, user, user_id: numeric_id(id, user), now, description, invalid: None, inert: Vec::new() }
    }

    pub fn get(&mut self, lua: &Lua, name: &str) -> mlua::Result<Value> {
        match field(name) {
            Some(Field::Count(unset, count)) => count(self.description).map_or(unset, f64::from).into_lua(lua),
            Some(Field::Number(get, _)) => get(self).into_lua(lua),
            Some(Field::Text(get, _)) => get(self).filter(|text| !text.is_empty()).into_lua(lua),
            None => match self.inert.iter().rfind(|(written, _)| written == name) {
                Some((_, value)) => Ok(value.clone()),
                None => self.fixed(lua, name),
            },
        }
    }

    /// The fields that no option sets.
    fn fixed(&mut self, lua: &Lua, name: &str) -> mlua::Result<Value> {
        let accounting = &self.site.accounting;
        match name {
            "user_id" | "group_id" => self.user_id.into_lua(lua),
            "user_name" => self.user.into_lua(lua),
            "default_account" => {
                self.association(None).map(|id| accounting.associations[id].account.as_str()).into_lua(lua)
            }
            "default_qos" => {
                let qos = self.own_association().and_then(|id| accounting.inherited(id, |it| it.default_qos));
                qos.map(|qos| accounting.qos[qos].name.as_str()).into_lua(lua)
            }
            "assoc_qos" => {
                let list = self.own_association().and_then(|id| accounting.inherited(id, |it| it.qos.as_ref()));
                let mut names: Vec<&str> = list.into_iter().flatten().map(|&qos| &*accounting.qos[qos].name).collect();
                names.sort_unstable();
                list.map(|_| names.join(",")).into_lua(lua)
            }
            "script" => (self.description.options.client == Client::Sbatch).then_some("#!/bin/sh\n").into_lua(lua),
            "alloc_node" => "localhost".into_lua(lua),
            "work_dir" => "/".into_lua(lua),
            "cron_job" => false.into_lua(lua),
            "environment" => {
                self.inert.push((name.to_owned(), Value::Table(lua.create_table()?)));
                self.get(lua, name)
            }
            "argc" | "mail_type" | "spank_job_env_size" => 0.into_lua(lua),
            "reboot" | "boards_per_node" | "sockets_per_board" | "ntasks_per_board" => NO_VAL16.into_lua(lua),
            "max_cpus" | "site_factor" | "het_job_offset" | "pack_job_offset" | "delay_boot" | "cpu_freq_gov"
            | "cpu_freq_max" | "cpu_freq_min" => NO_VAL.into_lua(lua),
            _ => Ok(Value::Nil),
        }
    }

    pub fn set(&mut self, sandbox: &Sandbox, name: &str, value: Value) -> mlua::Result<()> {
        let (lua, given) =
            (sandbox.lua(), if value.is_number() || value.is_integer() { "number" } else { value.type_name() });
        let wrong = |expected| {
            mlua::Error::runtime(located(lua, &format!("bad argument #3 to '?' ({expected} expected, got {given})")))
        };
        let number = || lua.coerce_number(value.clone())?.ok_or_else(|| wrong("number"));
        match field(name) {
            Some(Field::Count(unset, count)) => {
                *count(self.description) =
                    Some(number()?).filter(|number| (1.0..unset).contains(number)).map(|it| it as u32);
            }
            _ if name == "priority" && (1.0..NO_VAL).contains(&number()?) => {
                return Err(sandbox.breacher()(lua, "it gives a job a fixed priority, which is not simulated"));
            }
            Some(Field::Number(_, set)) => set(self, number()?),
            Some(Field::Text(_, set)) => {
                let text = lua.coerce_string(value.clone())?.ok_or_else(|| wrong("string"))?;
                self.invalid = set(self, &text.to_string_lossy()).err().or(self.invalid.take());
            }
            None if INERT.split(' ').any(|inert| inert == name) => {
                let earlier =
                    self.inert.iter().position(|(written, _)| written == name).map(|at| self.inert.remove(at).1);
                if name == "site_factor" {
                    self.change_site_factor(earlier.map_or(Ok(None), |it| lua.coerce_number(it))?, number()?);
                }
                self.inert.push((name.to_owned(), value));
            }
            None => {}
        }
        Ok(())
    }

    /// The site factor adds to a job's priority just as its nice value takes from it.
    fn change_site_factor(&mut self, earlier: Option<f64>, factor: f64) {
        let effect = |factor: f64| if factor < NO_VAL && self.site.priority.multifactor { factor } else { 0.0 };
        let nice = &mut self.description.options.nice;
        *nice = (f64::from(*nice) + earlier.map_or(0.0, effect) - effect(factor)) as i32;
    }

    fn own_association(&self) -> Option<AssocId> {
        self.association(self.description.options.account.as_deref())
    }

    /// The user's association with an account or the default one, for the job's partition if there is such a one.
    fn association(&self, account: Option<&str>) -> Option<AssocId> {
        let is_meant = |it: &Association| account.map_or(it.is_default, |name| it.account.eq_ignore_ascii_case(name));
        let associations = self.site.accounting.associations.iter().enumerate();
        let own = associations.filter(|(_, it)| it.user.as_deref() == Some(self.user) && !it.deleted && is_meant(it));
        let partition = self.description.options.partitions.first();
        let fit = |it: &Association| (it.partition.as_ref() != partition, it.partition.is_some());
        own.min_by_key(|(_, it)| fit(it)).map(|(position, _)| AssocId::at(position))
    }
}

/// Traces name users but hold no numeric ids: `root` is 0, a number is itself, `uN` is 2000 + N and others are higher.
fn numeric_id(id: UserId, name: &str) -> u32 {
    let numbered = || name.strip_prefix('u')?.parse::<u16>().ok().map(|number| 2000 + u32::from(number));
    if name == "root" { 0 } else { name.parse().ok().or_else(numbered).unwrap_or(id.0.saturating_add(100_000)) }
}
