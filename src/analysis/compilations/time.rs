//! Divides the samples by the kind of work: compiled code, interpreter, compiler and so on.

use crate::model::{FunctionId, ObjectKind, Profile, Sample, ThreadId};
use crate::query::{Slices, View, Weight};
use crate::runtimes::{self, Work};
use crate::store::Table;
use crate::work::parallel;

/// A weight for each kind of work, in the order of [`Work::ALL`].
pub type WorkWeights = [Weight; Work::ALL.len()];

pub struct WorkKinds {
    functions: Table<FunctionId, Work>,
    /// The threads that do only one kind of work, whichever library they are in.
    threads: Table<ThreadId, Option<Work>>,
}

impl WorkKinds {
    pub fn new(profile: &Profile) -> Self {
        let symbols = parallel::map(profile.symbols.values().as_slice(), |symbol| {
            let object = &profile.objects[symbol.object];
            match object.kind {
                ObjectKind::Kernel => Work::Kernel,
                ObjectKind::Jit => runtimes::work_of_generated(&symbol.name),
                ObjectKind::Native => runtimes::work_of_native(&symbol.name, &object.name),
                ObjectKind::Unknown => Work::Other,
            }
        });
        let of_symbol = Table::from(symbols);
        Self {
            functions: profile.functions.values().map(|it| of_symbol[it.symbol]).collect(),
            threads: profile
                .threads
                .values()
                .map(|it| runtimes::work_of_thread(&it.name))
                .collect(),
        }
    }

    pub fn of_function(&self, function: FunctionId) -> Work {
        self.functions[function]
    }

    fn of_sample(&self, profile: &Profile, sample: Sample) -> Work {
        match self.functions[profile.sites[sample.site].function] {
            Work::Kernel => Work::Kernel,
            own => self.threads[sample.thread].unwrap_or(own),
        }
    }

    /// Sums the samples that pass the view's filter into `count` bins. `bin_of` may leave one out.
    fn sum(
        &self,
        view: &View,
        count: usize,
        bin_of: impl Fn(Sample) -> Option<usize>,
    ) -> Vec<WorkWeights> {
        let mut bins = vec![WorkWeights::default(); count];
        view.scope().for_each(|_, sample| {
            if let Some(bin) = bin_of(sample) {
                bins[bin][self.of_sample(view.profile(), sample) as usize] +=
                    Weight::one(sample.period);
            }
        });
        bins
    }

    pub fn total(&self, view: &View) -> WorkWeights {
        self.sum(view, 1, |_| Some(0))[0]
    }

    pub fn over_time(&self, view: &View, slices: Slices) -> Vec<WorkWeights> {
        self.sum(view, slices.count, |sample| slices.holding(sample.time))
    }
}
