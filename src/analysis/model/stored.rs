//! Answers of llvm-mca that are built into the demos, so that they show a model on any machine.

use serde::Deserialize;

use super::llvm::SimulationInput;
use super::simulation::Simulation;

#[derive(Deserialize)]
#[cfg_attr(test, derive(serde::Serialize))]
struct Answer {
    core: &'static str,
    instructions: Vec<Vec<u8>>,
    simulation: Simulation,
}

/// The answer for `input` in `stored`, which has a line of JSON for each. Its tool says that it is stored.
pub fn find(stored: &'static str, input: &SimulationInput) -> Option<Simulation> {
    let mut answers = stored.lines().filter_map(|line| serde_json::from_str::<Answer>(line).ok());
    let found =
        answers.find(|it| it.core == input.core && it.instructions == input.instructions)?;
    let tool = format!("a stored run of {}", found.simulation.tool);
    Some(Simulation { tool, is_stored: true, ..found.simulation })
}

#[cfg(test)]
impl super::Modeller {
    /// The answers so far, as [`find`] reads them.
    pub fn answers_to_store(&self) -> String {
        let answers = self.0.answers.lock().unwrap();
        let line = |(input, answer): (&SimulationInput, &Result<std::sync::Arc<Simulation>, _>)| {
            let simulation = Simulation::clone(answer.as_ref().unwrap());
            let answer =
                Answer { core: input.core, instructions: input.instructions.clone(), simulation };
            serde_json::to_string(&answer).unwrap() + "\n"
        };
        std::collections::BTreeSet::from_iter(answers.iter().map(line)).into_iter().collect()
    }
}
