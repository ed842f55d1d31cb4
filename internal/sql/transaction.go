package sql

import (
	"github.com/sqlc-dev/oliphant/ast"
)

// Action is what a [Transaction] statement does. It is also the statement's tag,
// but for RollbackTo.
type Action string

// The actions.
const (
	Begin      Action = "BEGIN"
	Commit     Action = "COMMIT"
	Rollback   Action = "ROLLBACK"
	Savepoint  Action = "SAVEPOINT"
	Release    Action = "RELEASE"
	RollbackTo Action = "ROLLBACK TO"
)

// Transaction is a statement that begins, ends or marks a transaction.
type Transaction struct {
	Action Action
	// Name is the savepoint's.
	Name string
	// Modes are BEGIN's, as settings.
	Modes []Change
	// IsStart says that BEGIN was written START TRANSACTION, which is then the tag.
	IsStart bool
}

func (*Transaction) statement() {}

var actions = map[ast.TransactionStmtKind]Action{
	ast.TransactionStmtKind_TRANS_STMT_BEGIN:       Begin,
	ast.TransactionStmtKind_TRANS_STMT_START:       Begin,
	ast.TransactionStmtKind_TRANS_STMT_COMMIT:      Commit,
	ast.TransactionStmtKind_TRANS_STMT_ROLLBACK:    Rollback,
	ast.TransactionStmtKind_TRANS_STMT_SAVEPOINT:   Savepoint,
	ast.TransactionStmtKind_TRANS_STMT_RELEASE:     Release,
	ast.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO: RollbackTo,
}

// transaction converts the statement at token i.
func (p *parser) transaction(i int) *Transaction {
	tree, position := p.tree(), p.position(i)
	s := tree.GetTransactionStmt()
	p.refuse(s.GetChain(), position, "AND CHAIN")
	p.refuse(actions[s.GetKind()] == "", position, "PREPARED in a transaction statement")
	return &Transaction{Action: actions[s.Kind], Name: s.SavepointName, Modes: p.modes("", s.Options), IsStart: s.Kind == ast.TransactionStmtKind_TRANS_STMT_START}
}

// Effect is how much a statement may change.
type Effect uint8

// The effects, from least to most.
const (
	// Ends is for what ends a transaction, or its part since a savepoint.
	Ends Effect = iota
	// Reads changes nothing but its session.
	Reads
	// Writes changes rows, or a file.
	Writes
	// Defines changes what no transaction can take back.
	Defines
)

// EffectOf returns a statement's effect. It is the most for any that is not known to have less.
func EffectOf(statement Statement) Effect {
	switch s := statement.(type) {
	case *Transaction:
		if s.Action == Commit || s.Action == Rollback || s.Action == RollbackTo {
			return Ends
		}
		return Reads
	case nil:
		return Ends
	case *Select, *Explain, *Describe, *Subscribe, *Flush, *Set, *Show, *Deallocate:
		return Reads
	case *CopyTo:
		if s.Path == "" {
			return Reads
		}
		return Writes
	case *Insert, *Update, *Delete, *Copy:
		return Writes
	}
	return Defines
}
