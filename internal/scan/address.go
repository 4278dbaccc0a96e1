package scan

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"strconv"
)

// numericHost is a host of one to four numbers, in any base.
var numericHost = expression{source: `(?://|@)(?:0x[0-9a-f]+|\d+)(?:\.(?:0x[0-9a-f]+|\d+)){0,3}\.?[:/]`}

// withPlainAddresses returns text with its numeric hosts in the usual dotted
// form, or nil if they all have it. Resolvers accept 0xa9.254.43518 too.
func withPlainAddresses(text []byte) []byte {
	if !hasNumericHost(text) {
		return nil
	}
	plain := numericHost.regexp().ReplaceAllFunc(text, func(match []byte) []byte {
		from, to := len(match)-len(bytes.TrimLeft(match, "/@")), len(match)-1
		address, ok := parseLooseIPv4(bytes.TrimSuffix(match[from:to], []byte(".")))
		if !ok {
			return match
		}
		return append(address.AppendTo(bytes.Clone(match[:from])), match[to])
	})
	if bytes.Equal(plain, text) {
		return nil
	}
	return plain
}

// hasNumericHost is a quick test that spares most values the expression.
func hasNumericHost(text []byte) bool {
	for i := 1; i < len(text)-1; i++ {
		if text[i+1]-'0' < 10 && (text[i] == '@' || text[i] == '/' && text[i-1] == '/') {
			return true
		}
	}
	return false
}

// parseLooseIPv4 reads an address as inet_aton does: the last number fills the bytes that are left.
func parseLooseIPv4(host []byte) (netip.Addr, bool) {
	var value uint64
	parts := bytes.Split(host, []byte("."))
	for i, part := range parts {
		bits := 8
		if i == len(parts)-1 {
			bits = 32 - 8*i
		}
		n, err := strconv.ParseUint(string(part), 0, bits)
		if err != nil {
			return netip.Addr{}, false
		}
		value = value<<bits | n
	}
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, uint32(value)))), true
}
