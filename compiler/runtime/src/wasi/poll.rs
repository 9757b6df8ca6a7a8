//! Waiting for clocks and descriptors.

use std::fs::File;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};

use super::guest::{word_bytes, words};
use super::{Call, Errno, Result, process};

const SUBSCRIPTION_BYTES: usize = 48;
const CLOCK: u8 = 0;
const READABLE: u8 = 1;
const WRITABLE: u8 = 2;
const ABSOLUTE_TIME: u64 = 1;

struct Subscription<'a> {
    user_data: u64,
    kind: u8,
    awaited: Result<Awaited<'a>>,
}

enum Awaited<'a> {
    Delay(Duration),
    Ready(&'a File, PollFlags),
}

impl Call<'_> {
    pub fn poll_oneoff(&mut self, input: u32, output: u32, count: u32, stored: u32) -> Result {
        if count == 0 {
            return Err(Errno::INVAL);
        }
        let records = self.guest.bytes(input, u64::from(count) * SUBSCRIPTION_BYTES as u64)?;
        let subscriptions: Vec<_> =
            records.chunks(SUBSCRIPTION_BYTES).map(|record| self.subscription(record)).collect();
        let start = Instant::now();
        let events = loop {
            let events = wait(&subscriptions, start)?;
            if !events.is_empty() {
                break events;
            }
        };
        self.guest.write(output, &word_bytes(events.as_flattened()))?;
        self.guest.write_size(stored, events.len())
    }

    fn subscription(&self, record: &[u8]) -> Subscription<'_> {
        let words: Vec<u64> = words(record).collect();
        let (kind, subject, time, flags) = (words[1] as u8, words[2] as u32, words[3], words[5]);
        let ready = |flags| Ok(Awaited::Ready(self.wasi.descriptors.stream(subject)?, flags));
        let awaited = match kind {
            CLOCK => process::now(subject).map(|now| {
                let base = if flags & ABSOLUTE_TIME != 0 { now } else { 0 };
                Awaited::Delay(Duration::from_nanos(time.saturating_sub(base)))
            }),
            READABLE => ready(PollFlags::IN),
            WRITABLE => ready(PollFlags::OUT),
            _ => Err(Errno::INVAL),
        };
        Subscription { user_data: words[0], kind, awaited }
    }
}

/// Waits once, and gives an `event` record for each subscription that is due.
fn wait(subscriptions: &[Subscription<'_>], start: Instant) -> Result<Vec<[u64; 4]>> {
    let (mut polled, mut delays) = (Vec::new(), Vec::new());
    for subscription in subscriptions {
        match subscription.awaited {
            Ok(Awaited::Ready(file, flags)) => polled.push(PollFd::new(file, flags)),
            Ok(Awaited::Delay(delay)) => delays.push(delay.saturating_sub(start.elapsed())),
            Err(_) => delays.push(Duration::ZERO),
        }
    }
    let timeout = delays.into_iter().min().and_then(|delay| delay.try_into().ok());
    match rustix::event::poll(&mut polled, timeout.as_ref()) {
        Ok(_) | Err(rustix::io::Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    let mut happened = polled.iter().map(PollFd::revents);
    let events = subscriptions.iter().filter_map(|subscription| {
        let (errno, bytes, hung_up) = match subscription.awaited {
            Err(errno) => (errno.0, 0, false),
            Ok(Awaited::Delay(delay)) => (start.elapsed() >= delay).then_some((0, 0, false))?,
            Ok(Awaited::Ready(file, wanted)) => {
                let flags = happened.next().filter(|flags| !flags.is_empty())?;
                let waiting = || rustix::io::ioctl_fionread(file).unwrap_or(1);
                let bytes = if wanted == PollFlags::IN { waiting() } else { 1 };
                (0, bytes, flags.contains(PollFlags::HUP))
            }
        };
        let outcome = u64::from(errno) | u64::from(subscription.kind) << 16;
        Some([subscription.user_data, outcome, bytes, hung_up.into()])
    });
    Ok(events.collect())
}
