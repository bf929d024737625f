package pattern

import (
	"encoding/binary"
	"math"
	"net/netip"
)

// A range of numbers or of addresses is indexed as a prefix is: by the first bits that all its members share.

// numberBits returns 64 binary digits that sort as the numbers do.
func numberBits(number float64) string {
	bits := math.Float64bits(number) | 1<<63 // which also makes -0 the same as 0
	if number < 0 {
		bits = ^bits
	}
	return binaryDigits(binary.BigEndian.AppendUint64(nil, bits))
}

func rangeKey(low, high float64) value {
	first, last, shared := numberBits(low), numberBits(high), 0
	for shared < len(first) && first[shared] == last[shared] {
		shared++
	}
	return value{kindNumberBits, first[:shared]}
}

func networkKey(network netip.Prefix) value {
	return value{kindAddressBits, binaryDigits(network.Addr().AsSlice())[:network.Bits()]}
}

func binaryDigits(data []byte) string {
	digits := make([]byte, 8*len(data))
	for i := range digits {
		digits[i] = '0' + data[i/8]>>(7-i%8)&1
	}
	return string(digits)
}

// textFor returns the text of which a key of some kind is the beginning or the end, if the value has one.
func (v value) textFor(key kind) (string, bool) {
	switch {
	case key == kindNumberBits && v.kind == kindNumber:
		return numberBits(v.number()), true
	case key == kindAddressBits && v.kind == kindString:
		address, err := netip.ParseAddr(v.text)
		return binaryDigits(address.AsSlice()), err == nil
	default:
		return v.text, v.kind == kindString && (key == kindPrefix || key == kindSuffix)
	}
}
