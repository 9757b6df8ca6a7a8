//! Arguments, the environment, clocks and random bytes.

use rustix::rand::GetRandomFlags;
use rustix::time::{ClockId, Timespec};

use super::guest::Guest;
use super::{Call, Errno, Result};

impl Call<'_> {
    pub fn args_sizes_get(&mut self, count: u32, bytes: u32) -> Result {
        write_sizes(&mut self.guest, &self.wasi.arguments, count, bytes)
    }

    pub fn args_get(&mut self, pointers: u32, buffer: u32) -> Result {
        write_strings(&mut self.guest, &self.wasi.arguments, pointers, buffer)
    }

    pub fn environ_sizes_get(&mut self, count: u32, bytes: u32) -> Result {
        write_sizes(&mut self.guest, &self.wasi.environment, count, bytes)
    }

    pub fn environ_get(&mut self, pointers: u32, buffer: u32) -> Result {
        write_strings(&mut self.guest, &self.wasi.environment, pointers, buffer)
    }

    pub fn clock_res_get(&mut self, id: u32, resolution: u32) -> Result {
        self.guest.write_words(resolution, &[nanoseconds(rustix::time::clock_getres(clock(id)?))])
    }

    pub fn clock_time_get(&mut self, id: u32, _precision: u64, time: u32) -> Result {
        self.guest.write_words(time, &[now(id)?])
    }

    pub fn random_get(&mut self, buffer: u32, length: u32) -> Result {
        let mut rest = self.guest.bytes_mut(buffer, length)?;
        while !rest.is_empty() {
            let filled = rustix::rand::getrandom(&mut *rest, GetRandomFlags::empty())?;
            rest = &mut rest[filled..];
        }
        Ok(())
    }

    pub fn sched_yield(&mut self) -> Result {
        std::thread::yield_now();
        Ok(())
    }
}

pub fn now(id: u32) -> Result<u64> {
    Ok(nanoseconds(rustix::time::clock_gettime(clock(id)?)))
}

fn clock(id: u32) -> Result<ClockId> {
    let clocks =
        [ClockId::Realtime, ClockId::Monotonic, ClockId::ProcessCPUTime, ClockId::ThreadCPUTime];
    clocks.get(id as usize).copied().ok_or(Errno::INVAL)
}

fn nanoseconds(time: Timespec) -> u64 {
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

fn write_sizes(guest: &mut Guest<'_>, strings: &[String], count: u32, bytes: u32) -> Result {
    guest.write_size(count, strings.len())?;
    guest.write_size(bytes, strings.iter().map(|string| string.len() + 1).sum())
}

fn write_strings(guest: &mut Guest<'_>, strings: &[String], pointers: u32, buffer: u32) -> Result {
    let (mut addresses, mut text) = (Vec::new(), Vec::new());
    for string in strings {
        addresses.extend(buffer.wrapping_add(text.len() as u32).to_le_bytes());
        text.extend(string.bytes().chain([0]));
    }
    guest.write(pointers, &addresses)?;
    guest.write(buffer, &text)
}
