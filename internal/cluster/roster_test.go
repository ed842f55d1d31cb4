package cluster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// settle has members act one at a time, each on the roster as it then is, and returns how many shares were taken up.
func settle(t *testing.T, random *rand.Rand, members []About) (taken int) {
	for round := range 100 {
		moved := false
		for _, i := range random.Perm(len(members)) {
			m, r := &members[i], newRoster(slices.Clone(members))
			take, leave := r.moves(m.Address, m.Held)
			m.Held = append(slices.DeleteFunc(slices.Clone(m.Held), func(number int) bool { return slices.Contains(leave, number) }), take...)
			slices.Sort(m.Held)
			taken, moved = taken+len(take), moved || len(take)+len(leave) > 0
			for _, number := range leave {
				if after := newRoster(slices.Clone(members)); after.holder(number) == "" {
					t.Fatalf("in round %d share %d was let go, and nobody has it", round, number)
				}
			}
		}
		if !moved {
			return taken
		}
	}
	t.Fatalf("the shares never come to rest: %+v", members)
	return taken
}

func TestSharesAreEvenAndFewMove(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		var members []About
		for step := range 20 {
			var fair int
			switch i := random.IntN(len(members) + 1); {
			case len(members) < 2 || random.IntN(3) > 0:
				members = append(members, About{Name: fmt.Sprint(random.Uint32()), Address: fmt.Sprint(step)})
				fair = (Shares + len(members) - 1) / len(members)
			default:
				i %= len(members)
				fair, members = len(members[i].Held), slices.Delete(members, i, i+1)
			}
			if taken := settle(t, random, members); taken > fair {
				t.Errorf("seed %d: %d shares moved among %d members, and %d would do", seed, taken, len(members), fair)
			}
			var held []int
			for _, m := range members {
				if held = append(held, m.Held...); len(m.Held) < Shares/len(members) || len(m.Held) > Shares/len(members)+1 {
					t.Fatalf("seed %d: one of %d members has %d shares", seed, len(members), len(m.Held))
				}
			}
			if slices.Sort(held); !slices.Equal(held, everyShare()) {
				t.Fatalf("seed %d: the shares held are %v", seed, held)
			}
		}
	}
}

func TestAStuckMemberKeepsItsSharesUntilAnotherHasThem(t *testing.T) {
	members, random := []About{{Address: "a", Held: everyShare(), Stuck: true}}, rand.New(rand.NewPCG(1, 0))
	if settle(t, random, members); len(members[0].Held) != Shares {
		t.Errorf("alone, it holds %v", members[0].Held)
	}
	members = append(members, About{Address: "b"})
	if settle(t, random, members); len(members[0].Held) != 0 || len(members[1].Held) != Shares {
		t.Errorf("got %+v", members)
	}
}
