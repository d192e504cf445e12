//! The plugins that reword one or two events.

use tracemill_model::Piece;

use super::Subject;
use crate::trace_cmd::messages::{Writer, by_print_format, writer};
use crate::trace_cmd::spelling::{find_symbol, write_name};

pub(super) fn raw_data(subject: Subject<'_>) -> Option<Writer> {
    let (id, bytes) = (subject.int("id")?, subject.rest("buf")?);
    Some(writer(move |line, _, out| {
        out.extend(b"# ");
        out.hex(id.read(line.payload)?);
        let bytes = bytes.read(line.payload)?;
        out.put_prefix(b" ", bytes.len().min(1));
        out.hex_bytes(bytes, b" ");
        Some(())
    }))
}

pub(super) fn hrtimer(subject: Subject<'_>) -> Option<Writer> {
    let (timer, function) =
        (subject.int("timer").or(subject.int("hrtimer"))?, subject.int("function"));
    let name = subject.memoised(|kernel, address, out| match write_name(kernel, address, out) {
        Some(symbol) => {
            out.push(b'/');
            out.prefixed_hex(symbol.address().wrapping_sub(address));
        }
        None => write!(out, "{address:#010x}"),
    });
    let (now, expiry) = match subject.format.name.as_str() {
        "hrtimer_start" => (None, Some((subject.int("expires")?, subject.int("softexpires")?))),
        _ => (Some(subject.int("now")?), None),
    };
    Some(writer(move |line, scratch, out| {
        out.extend(b"hrtimer=");
        out.prefixed_hex(timer.read(line.payload)?);
        if let Some(now) = now {
            out.extend(b" now=");
            out.decimal(now.read(line.payload)?);
        }
        if let Some(function) = function {
            out.extend(b" function=");
            name.write(function.read(line.payload)?, &mut scratch.memo, out);
        }
        if let Some((hard, soft)) = expiry {
            out.extend(b" expires=");
            out.decimal(hard.read(line.payload)?);
            out.extend(b" softexpires=");
            out.decimal(soft.read(line.payload)?);
        }
        Some(())
    }))
}

/// The allocator's caller, before the usual message.
pub(super) fn call_site(subject: Subject<'_>) -> Option<Writer> {
    let (site, usual) =
        (subject.int("call_site")?, by_print_format(subject.format, subject.kernel));
    let caller = subject.memoised(|kernel, site, out| {
        if let Some(symbol) = find_symbol(kernel, site) {
            out.push(b'(');
            out.extend(symbol.name());
            out.push(b'+');
            out.prefixed_hex(site - symbol.address());
            out.extend(b") ");
        }
    });
    Some(writer(move |line, scratch, out| {
        caller.write(site.read(line.payload)?, &mut scratch.memo, out);
        usual(line, scratch, out)
    }))
}

pub(super) fn tlb_flush(subject: Subject<'_>) -> Option<Writer> {
    let names =
        ["flush on task switch", "remote shootdown", "local shootdown", "local mm shootdown"]
            .map(Piece::new);
    let (pages, reason) = (subject.int("pages")?, subject.int("reason")?);
    Some(writer(move |line, _, out| {
        out.extend(b"pages=");
        out.signed(pages.read(line.payload)?.cast_signed());
        out.extend(b" reason=");
        let reason = reason.read(line.payload)?;
        if let Some(name) = usize::try_from(reason).ok().and_then(|reason| names.get(reason)) {
            out.put(name);
        }
        out.extend(b" (");
        out.decimal(reason);
        out.push(b')');
        Some(())
    }))
}

pub(super) fn futex(subject: Subject<'_>) -> Option<Writer> {
    /// Each operation's name, and a letter for each argument that it uses.
    const OPERATIONS: [(&str, &str); 13] = [
        ("WAIT", "axt"),
        ("WAKE", "an"),
        ("FD", "an"),
        ("REQUEUE", "anmb"),
        ("CMP_REQUEUE", "anmbz"),
        ("WAKE_OP", "anmbz"),
        ("LOCK_PI", "at"),
        ("UNLOCK_PI", "a"),
        ("TRYLOCK_PI", "a"),
        ("WAIT_BITSET", "axtz"),
        ("WAKE_BITSET", "anz"),
        ("WAIT_REQUEUE_PI", "axtbz"),
        ("CMP_REQUEUE_PI", "anmbz"),
    ];
    const FLAGS: [(u64, &str); 2] = [(128, "|FUTEX_PRIVATE_FLAG"), (256, "|FUTEX_CLOCK_REALTIME")];
    let argument = |letter| {
        let (label, field) = match letter {
            'a' => (" uaddr=0x", "uaddr"),
            'x' => (" val=0x", "val"),
            'n' => (" val=", "val"),
            't' => (" utime=0x", "utime"),
            'm' => (" val2=", "utime"),
            'b' => (" uaddr2=0x", "uaddr2"),
            _ => (" val3=0x", "val3"),
        };
        Some((label, subject.int(field)?))
    };
    let operation = |(name, letters): &(&str, &str)| {
        Some((
            format!("op=FUTEX_{name}"),
            letters.chars().map(argument).collect::<Option<Vec<_>>>()?,
        ))
    };
    let operations: Vec<_> = OPERATIONS.iter().map(operation).collect::<Option<_>>()?;
    let (code, usual) = (subject.int("op")?, by_print_format(subject.format, subject.kernel));
    Some(writer(move |line, scratch, out| {
        let code = code.read(line.payload)?;
        let command = usize::try_from(code & !(FLAGS[0].0 | FLAGS[1].0)).ok();
        let Some((name, arguments)) = command.and_then(|command| operations.get(command)) else {
            return usual(line, scratch, out);
        };
        out.extend(name.as_bytes());
        FLAGS
            .iter()
            .filter(|(bit, _)| code & bit != 0)
            .for_each(|(_, name)| out.extend(name.as_bytes()));
        for (label, field) in arguments {
            let value = field.read(line.payload)?;
            out.extend(label.as_bytes());
            if label.ends_with('x') { out.hex_padded(value, 8) } else { out.decimal(value) }
        }
        Some(())
    }))
}
