package encode

import (
	"testing"

	"github.com/weir/weir/internal/leaktest"
)

func TestMain(m *testing.M) { leaktest.Main(m) }
