//! `%p` and its extensions, as `Documentation/core-api/printk-formats.rst` lists them.

use tracemill_model::{CpuSet, IntList, IntType, Text, until_nul};

use super::number::write_number;
use super::{Spec, network};
use crate::{Abi, Kernel, Spelling};

/// Whether the extension prints what the pointer points to, and not the pointer.
pub(super) fn dereferences(extension: &[u8], kernel: &Kernel) -> bool {
    match extension {
        // `%pf` was a symbol until Linux 5.5, which gave the letter to firmware nodes as `%pfw`.
        [b'f', b'w', ..] => kernel.is_at_least(5, 5) != Some(false),
        [letter, ..] => b"RrhbMmIiEUVN4adtCDgGOAuk".contains(letter),
        [] => false,
    }
}

/// Whether we could print the extension, given the memory that it points to.
pub(super) fn is_supported(extension: &[u8]) -> bool {
    let prefixes =
        ["h", "b", "M", "m", "I", "i", "E", "U", "a", "NF", "4cc", "tT", "tS", "ra", "us", "ks"];
    prefixes.iter().any(|prefix| extension.starts_with(prefix.as_bytes()))
}

/// Writes an extension that needs only the pointer.
#[inline]
pub(super) fn write_address(
    extension: &[u8],
    address: u64,
    spec: &Spec,
    (kernel, spelling): (&Kernel, &dyn Spelling),
    out: &mut Text,
) {
    let start = out.len();
    match extension.first() {
        Some(b's' | b'f') => spelling.symbol(kernel, address, false, out),
        Some(b'S' | b'F') => spelling.symbol(kernel, address, true, out),
        Some(b'B') => write_return_address(address, (kernel, spelling), out),
        Some(b'e') if let Some(errno) = errno(address, kernel.abi) => write_errno(errno, out),
        _ => return spelling.pointer(kernel, address, spec, out),
    }
    spec.fit(start, out);
}

/// A call may be a function's last instruction, so `%pB` looks up the byte before the address.
fn write_return_address(
    address: u64,
    (kernel, spelling): (&Kernel, &dyn Spelling),
    out: &mut Text,
) {
    let caller = kernel.symbols.containing(address.wrapping_sub(1));
    match caller.filter(|caller| caller.size() == Some(address.wrapping_sub(caller.address()))) {
        Some(caller) => {
            let size = address.wrapping_sub(caller.address());
            out.extend(caller.name());
            write!(out, "+{size:#x}/{size:#x}");
            if let Some(module) = caller.module() {
                write!(out, " [{}]", module.escape_ascii());
            }
        }
        None => spelling.symbol(kernel, address, true, out),
    }
}

#[inline]
pub(crate) fn write_pointer(abi: Abi, address: u64, spec: &Spec, out: &mut Text) {
    let digits = 2 * usize::from(abi.word.size());
    match spec.width {
        None if !spec.alternate => out.hex_padded(address, digits),
        None => {
            write_number(
                address,
                false,
                16,
                false,
                &Spec { zero: true, width: Some(digits), ..*spec },
                out,
            );
        }
        Some(_) => write_number(address, false, 16, false, spec, out),
    }
}

/// The error number in a pointer, as `IS_ERR` and `PTR_ERR` find it.
fn errno(address: u64, abi: Abi) -> Option<usize> {
    let negated = abi.word.with_sign(true).wrap(address).wrapping_neg();
    usize::try_from(negated).ok().filter(|errno| (1..=4095).contains(errno))
}

fn write_errno(errno: usize, out: &mut Text) {
    // From 1 on. Alpha, MIPS, PA-RISC and SPARC number those past `ERANGE` in their own ways.
    const FROM_1: &str = "PERM NOENT SRCH INTR IO NXIO 2BIG NOEXEC BADF CHILD AGAIN NOMEM ACCES \
        FAULT NOTBLK BUSY EXIST XDEV NODEV NOTDIR ISDIR INVAL NFILE MFILE NOTTY TXTBSY FBIG NOSPC \
        SPIPE ROFS MLINK PIPE DOM RANGE DEADLK NAMETOOLONG NOLCK NOSYS NOTEMPTY LOOP - NOMSG IDRM \
        CHRNG L2NSYNC L3HLT L3RST LNRNG UNATCH NOCSI L2HLT BADE BADR XFULL NOANO BADRQC BADSLT - \
        BFONT NOSTR NODATA TIME NOSR NONET NOPKG REMOTE NOLINK ADV SRMNT COMM PROTO MULTIHOP DOTDOT \
        BADMSG OVERFLOW NOTUNIQ BADFD REMCHG LIBACC LIBBAD LIBSCN LIBMAX LIBEXEC ILSEQ RESTART \
        STRPIPE USERS NOTSOCK DESTADDRREQ MSGSIZE PROTOTYPE NOPROTOOPT PROTONOSUPPORT SOCKTNOSUPPORT \
        OPNOTSUPP PFNOSUPPORT AFNOSUPPORT ADDRINUSE ADDRNOTAVAIL NETDOWN NETUNREACH NETRESET \
        CONNABORTED CONNRESET NOBUFS ISCONN NOTCONN SHUTDOWN TOOMANYREFS TIMEDOUT CONNREFUSED \
        HOSTDOWN HOSTUNREACH ALREADY INPROGRESS STALE UCLEAN NOTNAM NAVAIL ISNAM REMOTEIO DQUOT \
        NOMEDIUM MEDIUMTYPE CANCELED NOKEY KEYEXPIRED KEYREVOKED KEYREJECTED OWNERDEAD \
        NOTRECOVERABLE RFKILL HWPOISON";
    const FROM_512: &str = "RESTARTSYS RESTARTNOINTR RESTARTNOHAND NOIOCTLCMD RESTART_RESTARTBLOCK \
        PROBE_DEFER OPENSTALE NOPARAM - BADHANDLE NOTSYNC BADCOOKIE NOTSUPP TOOSMALL SERVERFAULT \
        BADTYPE JUKEBOX IOCBQUEUED RECALLCONFLICT";
    let (names, first) = if errno < 512 { (FROM_1, 1) } else { (FROM_512, 512) };
    match names.split(' ').nth(errno - first).filter(|name| *name != "-") {
        Some(name) => write!(out, "-E{name}"),
        None => write!(out, "-{errno}"),
    }
}

/// Writes an extension that needs the memory pointed to. After `None`, part may have been written.
pub(super) fn write_memory(
    extension: &[u8],
    memory: &[u8],
    spec: &Spec,
    abi: Abi,
    out: &mut Text,
) -> Option<()> {
    let start = out.len();
    let number =
        |offset: usize, size: u8| Some(abi.order.read(memory.get(offset..)?.get(..size.into())?));
    // For these the width is the size of the data.
    match extension {
        [b'h', style @ ..] => {
            return write_hex(memory, spec.width.unwrap_or(1), style.first(), out);
        }
        [b'E', flags @ ..] => {
            write_escaped(memory.get(..spec.width.unwrap_or(1))?, flags, out);
            return Some(());
        }
        [b'b', style @ ..] => {
            let bits = spec.width.unwrap_or(0);
            let len = bits.div_ceil(abi.word.bits().into()) * usize::from(abi.word.size());
            let set =
                CpuSet(IntList { bytes: memory.get(..len)?, int: abi.word, order: abi.order });
            match style {
                [b'l', ..] => write_bit_list(set.iter().take_while(|bit| *bit < bits), out),
                _ => write_bitmap(set, bits, out),
            }
            return Some(());
        }
        [b'M' | b'm', ..] => network::write_mac(extension, *memory.first_chunk()?, out),
        [b'I' | b'i', ..] => network::write_ip(extension, memory, abi.order, out)?,
        [b'U', style @ ..] => write_uuid(*memory.first_chunk()?, style.first(), out),
        // A 32-bit kernel's physical addresses may have either width, so only 64 bits are certain.
        [b'a', ..] if abi.word == IntType::U64 => write!(out, "{:#018x}", number(0, 8)?),
        [b'N', b'F', ..] => write!(out, "{:#018x}", number(0, 8)?),
        [b'r', b'a', ..] => match (number(0, 8)?, number(8, 8)?) {
            (first, last) if first == last => write!(out, "[range {first:#018x}]"),
            (first, last) => write!(out, "[range {first:#018x}-{last:#018x}]"),
        },
        [b'4', b'c', b'c', ..] => write_pixel_format(u32::try_from(number(0, 4)?).ok()?, out),
        [b't', b'T', style @ ..] => write_date(number(0, 8)?.cast_signed(), style, out),
        [b't', b'S', style @ ..] => {
            let (seconds, nanoseconds) = (number(0, 8)?.cast_signed(), number(8, abi.word.size())?);
            match style {
                [b'p', ..] => out.signed(seconds),
                _ => write_date(seconds, style, out),
            }
            write!(out, ".{nanoseconds:09}");
        }
        [b'u' | b'k', b's', ..] => out.extend(until_nul(memory)),
        _ => return None,
    }
    spec.fit(start, out);
    Some(())
}

fn write_hex(memory: &[u8], len: usize, style: Option<&u8>, out: &mut Text) -> Option<()> {
    let separator: &[u8] = match style {
        Some(b'C') => b":",
        Some(b'D') => b"-",
        Some(b'N') => b"",
        _ => b" ",
    };
    out.hex_bytes(memory.get(..len.min(64))?, separator);
    Some(())
}

/// `%*pb`: groups of 32 bits, the highest first.
pub(crate) fn write_bitmap(set: CpuSet<'_>, bits: usize, out: &mut Text) {
    for digit in (0..bits.div_ceil(4)).rev() {
        let ones = (0..4).filter(|bit| digit * 4 + bit < bits && set.contains(digit * 4 + bit));
        out.hex(ones.map(|bit| 1 << bit).sum());
        if digit > 0 && digit % 8 == 0 {
            out.push(b',');
        }
    }
}

/// `%*pbl`: ranges such as `0-3,8`.
pub fn write_bit_list(bits: impl Iterator<Item = usize>, out: &mut Text) {
    let (mut bits, start) = (bits.peekable(), out.len());
    while let Some(first) = bits.next() {
        out.put_prefix(b",", usize::from(out.len() > start));
        out.decimal(first as u64);
        let mut last = first;
        while let Some(next) = bits.next_if_eq(&(last + 1)) {
            last = next;
        }
        if last > first {
            out.push(b'-');
            out.decimal(last as u64);
        }
    }
}

fn write_uuid(mut bytes: [u8; 16], style: Option<&u8>, out: &mut Text) {
    let start = out.len();
    for (index, group) in [0..4, 4..6, 6..8, 8..10, 10..16].into_iter().enumerate() {
        if index < 3 && matches!(style, Some(b'l' | b'L')) {
            bytes[group.clone()].reverse();
        }
        out.put_prefix(b"-", index.min(1));
        out.hex_bytes(&bytes[group], b"");
    }
    if matches!(style, Some(b'B' | b'L')) {
        out.make_uppercase(start);
    }
}

fn write_pixel_format(code: u32, out: &mut Text) {
    for byte in (code & !(1 << 31)).to_le_bytes() {
        out.push(if (b' '..=b'~').contains(&byte) { byte } else { b'.' });
    }
    write!(out, " {}-endian ({code:#010x})", if code >> 31 == 1 { "big" } else { "little" });
}

fn write_date(seconds: i64, style: &[u8], out: &mut Text) {
    // Counted in years that start in March, the leap day is the last of its year.
    let (days, time) = (seconds.div_euclid(86_400) + 719_468, seconds.rem_euclid(86_400));
    let (era, day_of_era) = (days.div_euclid(146_097), days.rem_euclid(146_097));
    let year_of_era =
        (day_of_era - day_of_era / 1460 + day_of_era / 36_524 - day_of_era / 146_096) / 365;
    let day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
    let from_march = (5 * day_of_year + 2) / 153;
    let day = day_of_year - (153 * from_march + 2) / 5 + 1;
    let (year, month) = (era * 400 + year_of_era + from_march / 10, (from_march + 2) % 12 + 1);

    let (year, month) =
        if style.contains(&b'r') { (year - 1900, month - 1) } else { (year, month) };
    let date = format!("{year:04}-{month:02}-{day:02}");
    let time = format!("{:02}:{:02}:{:02}", time / 3600, time / 60 % 60, time % 60);
    match style {
        [b'd', ..] => write!(out, "{date}"),
        [b't', ..] => write!(out, "{time}"),
        _ => write!(out, "{date}{}{time}", if style.contains(&b's') { ' ' } else { 'T' }),
    }
}

/// `%*pE`, whose letters choose the kinds of escape.
fn write_escaped(bytes: &[u8], flags: &[u8], out: &mut Text) {
    let flags = &flags[..flags.iter().take_while(|flag| b"achnops".contains(flag)).count()];
    let flags = if flags.is_empty() { b"ap" } else { flags };
    let has = |flag| flags.contains(&flag) || flags.contains(&b'a') && b"cnos".contains(&flag);
    let named = |byte, bytes: &[u8], letters: &'static [u8]| {
        bytes.iter().position(|known| *known == byte).map(|index| letters[index])
    };
    for &byte in bytes {
        let letter = named(byte, b"\n\r\t\x0b\x0c", b"nrtvf")
            .filter(|_| has(b's'))
            .or(named(byte, b"\\\x07\x1b\"", b"\\ae\"").filter(|_| has(b'c')))
            .or(named(byte, b"\0", b"0").filter(|_| has(b'n')));
        match letter {
            // The kernel's `isprint` holds for Latin-1 too.
            _ if has(b'p') && matches!(byte, b' '..=b'~' | 0xa0..) => out.push(byte),
            Some(letter) => out.extend(&[b'\\', letter]),
            None if has(b'o') => write!(out, "\\{byte:03o}"),
            None if has(b'h') => write!(out, "\\x{byte:02x}"),
            None => out.push(byte),
        }
    }
}
