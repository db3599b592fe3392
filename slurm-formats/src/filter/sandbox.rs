//! A Lua state without files, processes or network, with caps on memory, instructions and time.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use mlua::{
    ChunkMode, Function, HookTriggers, IntoLuaMulti, Lua, LuaOptions, MultiValue, StdLib, Table, Value, VmState,
};
use sim_core::SimTime;
use sim_core::site::Calendar;

/// Where Slurm looks for the filter, which is how its messages name it.
pub(super) const SCRIPT_NAME: &str = "/etc/slurm/job_submit.lua";

const MAX_MEMORY: usize = 32 << 20;
const MAX_INSTRUCTIONS: u32 = 20_000_000;
const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// Instructions between two looks at the caps.
const STEP: u32 = 100;
/// Few instructions can take long if each copies a huge string. No short call is timed, so load cannot fail it.
const MAX_TIME: Duration = Duration::from_secs(3);
const TIMED_AFTER: u32 = 1_000;

const SAFE_GLOBALS: &str = "_G _VERSION assert error getmetatable ipairs math next os pairs pcall rawequal rawget rawset \
                            select setmetatable string table tonumber tostring type unpack xpcall";
const NO_OUTSIDE: &str = "but a filter has no files, processes or network here";

/// What the functions within the state share with the host.
#[derive(Default)]
struct Shared {
    instructions: Cell<u32>,
    timed_since: Cell<Option<Instant>>,
    now: Cell<SimTime>,
    /// Ends the run; the filter cannot catch it.
    breach: RefCell<Option<String>>,
    messages: RefCell<String>,
}

impl Shared {
    fn breach(&self, lua: &Lua, what: &str) -> mlua::Error {
        mlua::Error::runtime(self.breach.borrow_mut().get_or_insert_with(|| located(lua, what)))
    }

    /// Passes on a breach that `pcall` has caught.
    fn check(&self, lua: &Lua, results: &MultiValue) -> mlua::Result<()> {
        let fault = results.get(1).filter(|_| results.front() == Some(&Value::Boolean(false)));
        let fault = fault.map(fault_text).unwrap_or_default();
        if fault.ends_with("stack overflow") {
            return Err(self.breach(lua, "it calls itself without end"));
        } else if fault.contains("not enough memory") {
            return Err(self.breach(lua, &format!("it takes more than {} MiB of memory", MAX_MEMORY >> 20)));
        }
        self.breach.borrow().as_ref().map_or(Ok(()), |breach| Err(mlua::Error::runtime(breach)))
    }

    fn count_instructions(&self, lua: &Lua) -> mlua::Result<VmState> {
        let instructions = self.instructions.get().saturating_add(STEP);
        self.instructions.set(instructions);
        if instructions == TIMED_AFTER {
            self.timed_since.set(Some(Instant::now()));
        }
        let is_slow =
            instructions > 2 * TIMED_AFTER && self.timed_since.get().is_some_and(|at| at.elapsed() > MAX_TIME);
        if instructions > MAX_INSTRUCTIONS || is_slow {
            let seconds = MAX_TIME.as_secs();
            let what = format!("it does not end within {MAX_INSTRUCTIONS} instructions and {seconds} s; does it loop?");
            return Err(self.breach(lua, &what));
        }
        Ok(VmState::Continue)
    }
}

pub(super) struct Sandbox {
    lua: Lua,
    shared: Rc<Shared>,
    pcall: Function,
}

impl Sandbox {
    pub fn new(calendar: Calendar) -> mlua::Result<Self> {
        let libraries = StdLib::MATH | StdLib::OS | StdLib::STRING | StdLib::TABLE;
        let lua = Lua::new_with(libraries, LuaOptions::default())?;
        let sandbox = Self { pcall: lua.globals().get("pcall")?, lua, shared: Rc::default() };
        sandbox.restrict_globals()?;
        sandbox.guard_protected_calls()?;
        sandbox.simulate_time(calendar)?;
        sandbox.seed_random()?;
        let shared = sandbox.shared.clone();
        let triggers = HookTriggers::new().every_nth_instruction(STEP);
        sandbox.lua.set_global_hook(triggers, move |lua, _| shared.count_instructions(lua))?;
        sandbox.lua.set_memory_limit(MAX_MEMORY)?;
        Ok(sandbox)
    }

    pub fn lua(&self) -> &Lua {
        &self.lua
    }

    /// Compiles source text, never bytecode. A first line that names the interpreter is a comment.
    pub fn compile(&self, source: &str) -> mlua::Result<Function> {
        let source = if source.starts_with('#') { format!("--{source}") } else { source.to_owned() };
        self.lua.load(source).set_name(format!("@{SCRIPT_NAME}")).set_mode(ChunkMode::Text).into_function()
    }

    /// Gives the function's first result, or the text of its own fault. An error is a breach of the sandbox.
    pub fn call(
        &self,
        function: &Function,
        arguments: impl IntoLuaMulti,
        now: SimTime,
    ) -> mlua::Result<Result<Value, String>> {
        self.shared.instructions.set(0);
        self.shared.now.set(now);
        let mut results: MultiValue = self.pcall.call((function, arguments))?;
        self.shared.check(&self.lua, &results)?;
        let has_succeeded = results.pop_front() == Some(Value::Boolean(true));
        let first = results.pop_front().unwrap_or_default();
        Ok(if has_succeeded { Ok(first) } else { Err(fault_text(&first)) })
    }

    /// Makes errors that end the run.
    pub fn breacher(&self) -> impl Fn(&Lua, &str) -> mlua::Error + use<> {
        let shared = self.shared.clone();
        move |lua, what| shared.breach(lua, what)
    }

    /// A table of which any use is a breach.
    fn forbidden(&self, name: &str, why: &'static str) -> mlua::Result<Table> {
        let (table, accessors) = (self.lua.create_table()?, self.lua.create_table()?);
        for event in ["__index", "__call"] {
            let (breach, name) = (self.breacher(), name.to_owned());
            let refuse = move |lua: &Lua, (_, key): (Value, Value)| -> mlua::Result<()> {
                let key = key.as_string().filter(|_| event == "__index").map(|key| format!(".{}", key.display()));
                Err(breach(lua, &format!("it uses {name}{}, {why}", key.unwrap_or_default())))
            };
            accessors.raw_set(event, self.lua.create_function(refuse)?)?;
        }
        table.set_metatable(Some(accessors))?;
        Ok(table)
    }

    /// A function that adds a line to the user's message.
    pub fn message_writer(&self) -> mlua::Result<Function> {
        let shared = self.shared.clone();
        self.lua.create_function(move |lua, text: mlua::String| {
            let mut messages = shared.messages.borrow_mut();
            messages.extend([&*text.to_string_lossy(), "\n"]);
            if messages.len() > MAX_MESSAGE_BYTES {
                return Err(shared.breach(lua, "its messages about one job exceed 1 MiB; does it loop?"));
            }
            Ok(())
        })
    }

    pub fn take_messages(&self) -> String {
        self.shared.messages.take()
    }

    fn restrict_globals(&self) -> mlua::Result<()> {
        let globals = self.lua.globals();
        let names = globals.pairs::<String, Value>().map(|pair| pair.map(|(name, _)| name));
        let names = names.collect::<mlua::Result<Vec<_>>>()?;
        for name in names.iter().filter(|&name| SAFE_GLOBALS.split(' ').all(|safe| safe != name)) {
            globals.raw_set(name.as_str(), self.forbidden(name, "which the sandbox does not offer")?)?;
        }
        for name in ["dofile", "io", "loadfile", "package", "require"] {
            globals.raw_set(name, self.forbidden(name, NO_OUTSIDE)?)?;
        }
        globals.raw_set("print", self.lua.create_function(|_, _: MultiValue| Ok(()))?)?;
        globals.raw_set("collectgarbage", self.lua.create_function(|_, _: MultiValue| Ok(0))?)?;
        globals.get::<Table>("table")?.raw_set("unpack", globals.get::<Value>("unpack")?)
    }

    fn guard_protected_calls(&self) -> mlua::Result<()> {
        for name in ["pcall", "xpcall"] {
            let (shared, pcall) = (self.shared.clone(), self.pcall.clone());
            let guarded = move |lua: &Lua, mut arguments: MultiValue| {
                // Lua would run a handler with the caps off, so it is called after the fault instead.
                let handler = arguments.remove(if name == "xpcall" { 1 } else { usize::MAX });
                let mut results: MultiValue = pcall.call(arguments)?;
                shared.check(lua, &results)?;
                if let (Some(Value::Function(handler)), Some(Value::Boolean(false))) = (handler, results.front()) {
                    let fault = results.remove(1).unwrap_or_default();
                    results.push_back(handler.call(fault)?);
                }
                Ok(results)
            };
            self.lua.globals().raw_set(name, self.lua.create_function(guarded)?)?;
        }
        Ok(())
    }

    /// Replaces `os` with its clock functions alone, which tell the time of the submission.
    fn simulate_time(&self, calendar: Calendar) -> mlua::Result<()> {
        let (real, os): (Table, _) = (self.lua.globals().get("os")?, self.forbidden("os", NO_OUTSIDE)?);
        let shared = self.shared.clone();
        let now = move || (calendar.epoch + shared.now.get().0) as f64;
        let (time, offset) = (now.clone(), f64::from(calendar.utc_offset));
        let time = move |_: &Lua, date: Option<Table>| date.map_or(Ok(time()), |date| Ok(as_if_utc(&date)? - offset));
        let real_date: Function = real.get("date")?;
        let date = move |_: &Lua, (format, time): (Option<String>, Option<f64>)| {
            let (format, time) = (format.unwrap_or_else(|| "%c".to_owned()), time.unwrap_or_else(&now));
            let (format, time) =
                if format.starts_with('!') { (format, time) } else { (format!("!{format}"), time + offset) };
            real_date.call::<Value>((format, time))
        };
        os.raw_set("time", self.lua.create_function(time)?)?;
        os.raw_set("date", self.lua.create_function(date)?)?;
        os.raw_set("difftime", real.get::<Value>("difftime")?)?;
        os.raw_set("clock", self.lua.create_function(|_, ()| Ok(0))?)?;
        os.raw_set("getenv", self.lua.create_function(|_, _: Value| Ok(Value::Nil))?)?;
        self.lua.globals().raw_set("os", os)
    }

    /// Lua's own generator is shared by all threads, so runs would differ.
    fn seed_random(&self) -> mlua::Result<()> {
        let draws = Cell::new(0_u64);
        let random = move |_: &Lua, bounds: (Option<f64>, Option<f64>)| {
            // Multiples of the golden ratio spread evenly over the unit interval.
            draws.set(draws.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
            let fraction = (draws.get() >> 11) as f64 / (1_u64 << 53) as f64;
            Ok(match bounds {
                (Some(least), Some(most)) => least + (fraction * (most - least + 1.0)).floor(),
                (Some(most), None) => 1.0 + (fraction * most).floor(),
                (None, _) => fraction,
            })
        };
        let math: Table = self.lua.globals().get("math")?;
        math.raw_set("random", self.lua.create_function(random)?)?;
        math.raw_set("randomseed", self.lua.create_function(|_, _: MultiValue| Ok(()))?)
    }
}

/// The Unix time of a table of date fields.
fn as_if_utc(date: &Table) -> mlua::Result<f64> {
    let field = |name: &str, default: f64| Ok::<_, mlua::Error>(date.get::<Option<f64>>(name)?.unwrap_or(default));
    let month = jiff::civil::Date::new(date.get("year")?, date.get("month")?, 1).map_err(mlua::Error::runtime)?;
    let first = month.duration_since(jiff::civil::date(1970, 1, 1)).as_secs_f64();
    let hours = (field("day", 1.0)? - 1.0) * 24.0 + field("hour", 12.0)?;
    Ok(first + (hours * 60.0 + field("min", 0.0)?) * 60.0 + field("sec", 0.0)?)
}

/// A message with the line of the filter that is running, as Lua writes it.
pub(super) fn located(lua: &Lua, text: &str) -> String {
    let line = (0..4).find_map(|level| lua.inspect_stack(level, |frame| frame.current_line()).flatten());
    line.map_or_else(|| text.to_owned(), |line| format!("{SCRIPT_NAME}:{line}: {text}"))
}

/// An error's own words, without a traceback.
pub(super) fn message(error: &mlua::Error) -> String {
    match error {
        mlua::Error::CallbackError { cause, .. } => message(cause),
        mlua::Error::RuntimeError(text) | mlua::Error::SyntaxError { message: text, .. } => {
            text.split("\nstack traceback:").next().unwrap_or(text).to_owned()
        }
        other => other.to_string(),
    }
}

fn fault_text(fault: &Value) -> String {
    match fault {
        Value::Error(error) => message(error),
        Value::String(text) => text.to_string_lossy(),
        other => format!("the filter raised a {} as an error", other.type_name()),
    }
}
