//! What happened to each compiled method while the program ran: the uncommon traps that it took,
//! and its deoptimisation.

use rustc_hash::FxHashMap;

use super::compile_log::Bytecodes;
use super::element::Element;
use super::line;
use crate::code::jit::history::add_bounded;

/// Two events within this many nanoseconds are treated as cause and effect.
const MAX_CAUSE_DELAY: u64 = 20_000_000;

#[derive(Clone, Default)]
pub struct Deopts {
    /// By compile id.
    all: FxHashMap<u32, MethodDeopts>,
    /// The trap whose frames are being read, and its compilation.
    trap: Option<(u32, Trap)>,
    /// The time and the description of the last assumption that a newly loaded class broke.
    broken: Option<(u64, String)>,
}

#[derive(Clone, Default)]
pub struct MethodDeopts {
    /// How often each trap was taken.
    pub traps: FxHashMap<Trap, u64>,
    /// Each trap with its time, and with its count as [`add_bounded`] has it. Code that was
    /// invalidated from outside has that as a last trap without a site.
    pub events: Vec<((u64, Trap), u64)>,
    last_trap: Option<(u64, Trap)>,
    /// When and why the JVM stopped using the code, unless a higher tier replaced it.
    pub end: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Trap {
    pub reason: String,
    pub site: Bytecodes,
}

impl Deopts {
    pub fn of(&self, id: u32) -> Option<&MethodDeopts> {
        self.all.get(&id)
    }

    pub fn start(&mut self, element: &Element, time: u64) -> Option<()> {
        match element.name() {
            "uncommon_trap" => {
                let trap = Trap { reason: element.text("reason")?, site: Bytecodes::new() };
                self.trap = Some((element.number("compile_id")?, trap));
            }
            "jvms" => {
                let site = &mut self.trap.as_mut()?.1.site;
                let method = element.text("method")?;
                let (class, name, _) = line::method_parts(&method)?;
                site.push(format!("{class}::{name}@{}", element.text("bci")?));
            }
            "dependency_failed" => {
                let kind = element.text("type")?;
                let witness = element.text("witness")?;
                let of =
                    element.text("ctxk").map(|class| format!(" of {class}")).unwrap_or_default();
                self.broken = Some((time, format!("{witness} broke the assumption {kind}{of}")));
            }
            "make_not_entrant" => self.retire(element, time)?,
            _ => {}
        }
        Some(())
    }

    pub fn end(&mut self, name: &str, time: u64) {
        if let Some((id, trap)) = self.trap.take_if(|_| name == "uncommon_trap") {
            let deopts = self.all.entry(id).or_default();
            *deopts.traps.entry(trap.clone()).or_default() += 1;
            add_bounded(&mut deopts.events, (time, trap.clone()), |a, b| a.1 == b.1);
            deopts.last_trap = Some((time, trap));
        }
    }

    fn retire(&mut self, element: &Element, time: u64) -> Option<()> {
        let id = element.number("compile_id")?;
        let is_recent = |then: u64| time.saturating_sub(then) <= MAX_CAUSE_DELAY;
        let trap =
            self.of(id).and_then(|deopts| deopts.last_trap.as_ref()).filter(|it| is_recent(it.0));
        let trap = trap.map(|(_, Trap { reason, site })| {
            format!("uncommon trap {reason} in {}", site.first().map_or("?", String::as_str))
        });
        // Since JDK 25 the JVM gives a reason. Before that, we assume that code of the last tier
        // was deoptimised, because no higher tier can have replaced it.
        let is_last_tier = element.text("compiler").is_some_and(|compiler| compiler != "c1");
        let reason = element.text("reason");
        let is_deoptimised =
            reason.as_ref().map_or(is_last_tier, |reason| reason.contains("deopt"));
        let broken = self.broken.clone().filter(|it| is_deoptimised && is_recent(it.0));
        let is_from_outside = trap.is_none();
        let why =
            trap.or(broken.map(|(_, why)| why)).or(if is_deoptimised { reason } else { None })?;
        let end = format!("deoptimised after {:.3} s: {why}", time as f64 / 1e9);
        let deopts = self.all.entry(id).or_default();
        if is_from_outside && deopts.end.is_none() {
            deopts.events.push(((time, Trap { reason: why, site: Bytecodes::new() }), 1));
        }
        deopts.end.get_or_insert(end);
        Some(())
    }
}
