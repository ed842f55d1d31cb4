package jsonscan

import "strings"

// LastClose finds the last bracket that leaves at most floor others open, where
// depth were open at the start. It returns the position past it, or 0, and how many
// are then open. It checks nothing, and so is quicker than scanning.
func LastClose(data string, depth, floor int) (end, open int) {
	open = depth
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			for i = plainEnd(data, i+1); byteAt(data, i) == '\\'; {
				i = plainEnd(data, i+2)
			}
		case c|0x20 == '{':
			depth++
		case c|0x20 == '}':
			if depth = max(depth-1, 0); depth <= floor {
				end, open = i+1, depth
			}
		}
	}
	return end, open
}

// LastBreak returns the position past the last object that has another on a later
// line with no comma between, or 0. That cannot happen within any JSON value.
func LastBreak(data string) int {
	for {
		i := strings.LastIndexByte(data, '\n')
		if i < 0 {
			return 0
		}
		before := strings.TrimRight(data[:i], " \t\r\n")
		if strings.HasSuffix(before, "}") && byteAt(data, SkipSpace(data, i)) == '{' {
			return len(before)
		}
		data = before
	}
}
