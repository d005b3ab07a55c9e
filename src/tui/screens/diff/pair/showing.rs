//! The keys that switch what two listings show. They are the annotation's, and share its options.

use super::PairScreen;
use crate::compare::Side;
use crate::isa;
use crate::listing::plural;
use crate::tui::keys::actions;
use crate::tui::screens::pane::{ShowAction, file_stem, switch_shared};
use crate::tui::shared::Shared;

actions! {
    pub enum PairShow => PairScreen::toggle;
    "Two listings: showing" {
        Columns    "|"  "side by side, or in one column"  [3 "columns"]
        Fold       "z"  "fold or unfold the unchanged cold code here"
        FoldAll    "Z"  "fold or unfold all unchanged cold code"
        Source     "s"  "source lines between the instructions"  [4 "source"]
        Locations  "l"  "file and line beside the instructions"
        Comments   ";"  "the compiler's comments: first lines, all or none"
        Fusion     "F"  "marks on fused pairs"  [7 "fusion"]
        Register   "R"  "mark the uses of each of this instruction's registers in turn"
        Edges      "j"  "jump edges"
        Blocks     "#"  "the share of each basic block"
        Counts     "t"  "amounts, periods or numbers of samples"
        Offsets    "O"  "offsets on targets, on calls too, or everywhere"
        Addresses  "f"  "offsets or run-time addresses"
        Bytes      "x"  "instruction bytes"
        Syntax     "M"  "AT&T or Intel syntax"
        Save       "P"  "save the comparison to NAME.diff"
    }
}

impl PairScreen {
    fn toggle(&mut self, action: PairShow, shared: &mut Shared) {
        use PairShow as Do;
        let as_in_pane = match action {
            Do::Columns => return self.is_merged = Some(!self.layout.is_merged),
            Do::Fold | Do::FoldAll => return self.fold(action == Do::FoldAll, shared),
            Do::Register => return self.next_register(shared),
            Do::Save => return self.save(shared),
            Do::Source | Do::Locations if !shared.settings.analysis.lines => {
                let mut next = shared.basis();
                next.analysis.lines = true;
                return shared
                    .change_then(next, move |it: &mut Self, shared| it.toggle(action, shared));
            }
            Do::Source => ShowAction::Source,
            Do::Locations => ShowAction::Locations,
            Do::Comments => ShowAction::Comments,
            Do::Fusion => ShowAction::Fusion,
            Do::Edges => ShowAction::Edges,
            Do::Blocks => ShowAction::Blocks,
            Do::Counts => ShowAction::Counts,
            Do::Offsets => ShowAction::Offsets,
            Do::Addresses => ShowAction::Addresses,
            Do::Bytes => ShowAction::Bytes,
            Do::Syntax => ShowAction::Syntax,
        };
        let said = switch_shared(as_in_pane, shared).unwrap_or_default();
        let sources =
            self.pair.latest().sources.as_ref().filter(|_| shared.settings.options.needs_lines());
        match sources.and_then(|sources| sources.problem()) {
            Some(problem) if matches!(action, Do::Source | Do::Locations) => {
                shared.complain(problem.to_string())
            }
            _ if action == Do::Counts => {}
            _ => shared.say(said),
        }
    }

    fn fold(&mut self, all: bool, shared: &mut Shared) {
        if self.folds.is_empty() {
            return shared.say("There is no long run of unchanged cold code");
        } else if all {
            shared.say(match self.folds.toggle_all() {
                0 => "Nothing is folded".into(),
                folded => format!("Folded {} of unchanged cold code", plural(folded as u64, "run")),
            });
        } else if !self.step_at_cursor().is_some_and(|step| self.folds.toggle(step)) {
            return shared.say("This code ran or changed, so it is not folded");
        }
        self.laid_out = None;
    }

    /// Of the instructions at the cursor; after the last, none.
    fn next_register(&mut self, shared: &mut Shared) {
        let (indices, mut registers) = (self.instructions(), Vec::new());
        let shown = [Side::After, Side::Before]
            .into_iter()
            .filter_map(|it| self.pair.annotation(it).zip(indices[it]));
        for (role, name) in shown.flat_map(|(it, index)| it.code.instructions[index].text.pieces())
        {
            if let isa::Role::Register(register) = role
                && registers.iter().all(|&(known, _)| known != register)
            {
                registers.push((register, name));
            }
        }
        let current = registers.iter().position(|&(register, _)| Some(register) == self.register);
        let next = registers.get(current.map_or(0, |at| at + 1));
        shared.say(next.map_or("No register is marked".into(), |(_, name)| {
            format!("The uses of {name} are marked")
        }));
        self.register = next.map(|&(register, _)| register);
    }

    fn save(&self, shared: &mut Shared) {
        let (pair, options) = (self.pair.clone(), shared.settings.options);
        let stem = file_stem(&pair.latest().code.routine.name);
        let numbered = Iterator::map(1.., |number: u64| format!(".{number}"));
        let names = [String::new()]
            .into_iter()
            .chain(numbered)
            .map(move |number| format!("{stem}{number}.diff"));
        shared.save(names, move |printer| printer.function_pair(&pair, &options));
    }
}
