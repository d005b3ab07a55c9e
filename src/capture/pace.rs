//! Spaces out repeated work, so that it takes little CPU time from the program that is being
//! measured.

use std::time::{Duration, Instant};

use nix::time::ClockId;

/// This much CPU time may be used before the limit applies.
const FREE_CPU_TIME: Duration = Duration::from_millis(5);

/// Limits one kind of repeated work to a share of a processor.
pub struct Pace {
    started: Instant,
    /// After [`FREE_CPU_TIME`], the work may use 1/`share` of a processor.
    share: u32,
    work: Duration,
    /// When the work may be done again.
    pub next: Instant,
}

impl Pace {
    pub fn new(started: Instant, share: u32) -> Self {
        Self { started, share, work: Duration::ZERO, next: started }
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.next
    }

    /// Does the work, and chooses the shortest pause within `pauses` that keeps it within its share.
    pub fn run(&mut self, pauses: [Duration; 2], work: impl FnOnce()) {
        let before = thread_time();
        work();
        self.work += thread_time() - before;
        self.next = Instant::now() + self.pause(self.started.elapsed(), pauses);
    }

    fn pause(&self, elapsed: Duration, [shortest, longest]: [Duration; 2]) -> Duration {
        let owed = (self.work.saturating_sub(FREE_CPU_TIME) * self.share).saturating_sub(elapsed);
        owed.clamp(shortest, longest)
    }
}

/// The processor time of this thread, which leaves out the waits for a busy processor.
fn thread_time() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().expect("Linux has a clock for each thread").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_only_once_the_allowance_is_spent() {
        let ms = Duration::from_millis;
        for (work, elapsed, expected) in [(5, 0, 1), (6, 190, 10), (6, 900, 1), (50, 900, 20)] {
            let pace = Pace { work: ms(work), ..Pace::new(Instant::now(), 200) };
            assert_eq!(pace.pause(ms(elapsed), [ms(1), ms(20)]), ms(expected));
        }
    }
}
