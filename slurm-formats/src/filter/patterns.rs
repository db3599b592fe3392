//! Keeps Lua's pattern matching within the filter's time.
//!
//! One match is a single instruction that nothing can interrupt, and backtracking can make it last for years. So a
//! match that might be long is rehearsed on a thread that can be left behind.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use mlua::{Function, Lua, LuaOptions, MultiValue, StdLib, Table, Value};

use super::sandbox::{self, Sandbox};

/// Lua 5.1 recurses once for each repetition, with no check of the stack.
const MAX_REPETITIONS: usize = 1_000;
const MAX_TIME: Duration = Duration::from_secs(1);
/// So many steps take a fraction of that time.
const SAFE_STEPS: f64 = 1e8;

/// The library's functions, each with a call that matches as it does and has no other effect.
const FUNCTIONS: [(&str, &str); 5] = [
    ("find", "string.find(text, pattern, number, plain)"),
    ("match", "string.match(text, pattern, number)"),
    ("gmatch", "for _ in string.gmatch(text, pattern) do end"),
    ("gfind", "for _ in string.gmatch(text, pattern) do end"),
    ("gsub", "string.gsub(text, pattern, '', number)"),
];

/// Replaces each function that takes a pattern with one that first makes sure that it will end.
pub(super) fn guard(sandbox: &Sandbox) -> mlua::Result<()> {
    let library: Table = sandbox.lua().globals().get("string")?;
    for (name, rehearsal) in FUNCTIONS {
        let (real, breach): (Function, _) = (library.get(name)?, sandbox.breacher());
        let guarded = move |lua: &Lua, arguments: MultiValue| {
            if let Some(call) = Call::if_risky(lua, name, &arguments)? {
                call.rehearse(rehearsal).map_err(|problem| breach(lua, &format!("its string.{name} {problem}")))?;
            }
            real.call::<MultiValue>(arguments).map_err(|error| as_if_called_directly(lua, name, error))
        };
        library.raw_set(name, sandbox.lua().create_function(guarded)?)?;
    }
    Ok(())
}

/// The arguments that decide how long a match takes.
struct Call {
    text: Vec<u8>,
    pattern: Vec<u8>,
    /// Where to start, or for `gsub` how often to match.
    number: Option<f64>,
    plain: bool,
}

impl Call {
    fn if_risky(lua: &Lua, name: &str, arguments: &MultiValue) -> mlua::Result<Option<Self>> {
        let argument = |position: usize| arguments.get(position).cloned().unwrap_or_default();
        let (Some(text), Some(pattern)) = (lua.coerce_string(argument(0))?, lua.coerce_string(argument(1))?) else {
            return Ok(None);
        };
        let (text, pattern) = (text.as_bytes(), pattern.as_bytes());
        if most_steps(text.len(), &pattern) <= SAFE_STEPS && repetitions(&pattern) <= MAX_REPETITIONS {
            return Ok(None);
        }
        let number = lua.coerce_number(argument(if name == "gsub" { 3 } else { 2 }))?;
        let plain = !matches!(argument(3), Value::Nil | Value::Boolean(false));
        Ok(Some(Self { text: text.to_vec(), pattern: pattern.to_vec(), number, plain }))
    }

    /// Runs the script on these arguments in a state of its own. A fault is left for the real call to raise.
    fn rehearse(self, script: &str) -> Result<(), String> {
        if repetitions(&self.pattern) > MAX_REPETITIONS {
            return Err(format!("has a pattern with more than {MAX_REPETITIONS} repetitions"));
        }
        let script = format!("local text, pattern, number, plain = ... {script}");
        let (done, ended) = mpsc::channel();
        let run = move || {
            let lua = Lua::new_with(StdLib::STRING, LuaOptions::default())?;
            let (text, pattern) = (lua.create_string(self.text)?, lua.create_string(self.pattern)?);
            lua.load(script).call::<()>((text, pattern, self.number, self.plain))
        };
        thread::Builder::new().spawn(move || done.send(run().is_ok())).map_err(|error| format!("fails: {error}"))?;
        let too_slow = |_| format!("does not end within {} s; does the pattern backtrack?", MAX_TIME.as_secs());
        ended.recv_timeout(MAX_TIME).map(drop).map_err(too_slow)
    }
}

/// Too many if some of these signs stand for themselves.
fn repetitions(pattern: &[u8]) -> usize {
    pattern.iter().filter(|sign| matches!(sign, b'*' | b'+' | b'-' | b'?')).count()
}

/// The ways to share the text among the start and the repetitions, times a walk over text and pattern for each.
fn most_steps(text: usize, pattern: &[u8]) -> f64 {
    let ways: f64 = (1..=repetitions(pattern) + 1).map(|part| (text + part) as f64 / part as f64).product();
    ways * (text + pattern.len()) as f64
}

/// Lua takes a function's name, its `self` and the line from the caller, which is now the guard.
fn as_if_called_directly(lua: &Lua, name: &str, error: mlua::Error) -> mlua::Error {
    let text = sandbox::message(&error);
    let is_method = lua.inspect_stack(0, |frame| frame.names().name_what == Some("method")) == Some(true);
    let argument = text.strip_prefix("bad argument #").and_then(|rest| rest.split_once(" to '?' "));
    let text = match argument.and_then(|(position, why)| Some((position.parse::<u8>().ok()?, why))) {
        Some((position, why)) => format!("bad argument #{} to '{name}' {why}", position - u8::from(is_method)),
        None if text.starts_with(sandbox::SCRIPT_NAME) => return error,
        None => text,
    };
    mlua::Error::runtime(sandbox::located(lua, &text))
}
