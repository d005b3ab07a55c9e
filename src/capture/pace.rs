//! Spacing out repeated work, so that it takes no time from the program that is being measured.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use nix::time::ClockId;

/// Beyond a first allowance, the work uses one part in so many of a processor.
const TIME_PER_WORK: u32 = 200;
const FIRST_WORK: Duration = Duration::from_millis(5);

pub struct Pace {
    started: Instant,
    work: Duration,
    /// When the work may be done again.
    pub next: Instant,
}

impl Pace {
    pub fn new(started: Instant) -> Self {
        Self { started, work: Duration::ZERO, next: started }
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.next
    }

    /// Does the work, and chooses from `pauses` the shortest that pays for it.
    pub fn run(
        &mut self,
        pauses: RangeInclusive<Duration>,
        work: impl FnOnce(),
    ) -> nix::Result<()> {
        let before = thread_time()?;
        work();
        self.work += thread_time()? - before;
        self.next = Instant::now() + pause(self.work, self.started.elapsed(), pauses);
        Ok(())
    }
}

fn pause(work: Duration, elapsed: Duration, pauses: RangeInclusive<Duration>) -> Duration {
    let owed = (work.saturating_sub(FIRST_WORK) * TIME_PER_WORK).saturating_sub(elapsed);
    owed.clamp(*pauses.start(), *pauses.end())
}

/// Unlike the time of day, this does not count the waits for a busy processor.
fn thread_time() -> nix::Result<Duration> {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(Duration::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_only_once_the_allowance_is_spent() {
        let ms = Duration::from_millis;
        for (work, elapsed, expected) in [(5, 0, 1), (6, 190, 10), (6, 900, 1), (50, 900, 20)] {
            assert_eq!(pause(ms(work), ms(elapsed), ms(1)..=ms(20)), ms(expected));
        }
    }
}
