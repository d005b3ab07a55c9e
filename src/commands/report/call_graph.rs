//! The words of perf's `-g`.

use crate::listing::{PathOptions, PathStyle, PathValue};
use crate::query::{Direction, FrameKey};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CallGraph {
    pub is_none: bool,
    /// The direction and the threshold are not set here, because their defaults depend on other flags.
    options: PathOptions,
    direction: Option<Direction>,
    /// The first number is the threshold, and the second is the maximum number of paths.
    numbers: Vec<f64>,
}

impl CallGraph {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let mut graph = Self::default();
        for word in text.to_ascii_lowercase().split(',') {
            let options = &mut graph.options;
            match word {
                _ if graph.is_none => {}
                "none" => graph.is_none = true,
                "graph" => options.style = PathStyle::Graph,
                "fractal" => options.style = PathStyle::Fractal,
                "flat" => options.style = PathStyle::Flat,
                "folded" => options.style = PathStyle::Folded,
                "callee" => graph.direction = Some(Direction::Callers),
                "caller" => graph.direction = Some(Direction::Callees),
                "function" => options.step = FrameKey::Function,
                "address" => options.step = FrameKey::Address,
                "srcline" => options.step = FrameKey::Line,
                "percent" => options.value = PathValue::Percent,
                "period" => options.value = PathValue::Period,
                "count" => options.value = PathValue::Count,
                _ => graph.numbers.push(word.parse().map_err(|_| {
                    "expected words such as graph,0.5,caller or none; name the recording with -i"
                })?),
            }
        }
        Ok(graph)
    }

    /// `direction` is the default. As in perf, a `--percent-limit` above 0 is the default threshold.
    pub fn options(&self, direction: Direction, own_only: bool, limit: f64) -> PathOptions {
        let limit = if limit > 0.0 { limit } else { self.options.threshold };
        let max_paths = self.numbers.get(1).filter(|&&max| max >= 1.0);
        PathOptions {
            direction: self.direction.unwrap_or(direction),
            own_only,
            threshold: self.numbers.first().copied().unwrap_or(limit),
            most: max_paths.map_or(usize::MAX, |&max| max as usize),
            ..self.options
        }
    }

    /// Whether the words choose more than a direction.
    pub fn has_style(&self) -> bool {
        self.options != PathOptions::default() || !self.numbers.is_empty()
    }
}
