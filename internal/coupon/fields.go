package coupon

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store/crypt"
)

// fields are those of a Definition, with its rules. A field's JSON name is also its column.
var fields = slices.DeleteFunc(reflect.VisibleFields(reflect.TypeFor[Definition]()), func(f reflect.StructField) bool { return f.Anonymous })

var (
	storedFields      = slices.DeleteFunc(FieldNames(), func(name string) bool { return name == "reveal" })
	definitionColumns = `"` + strings.Join(storedFields, `", "`) + `"`
	definitionValues  = "@" + strings.Join(storedFields, ", @")
	columns           = "id, " + definitionColumns + ", '" + revealed + "' AS reveal, " +
		"revision, created_at, updated_at, archived_at, schedule, detailed, sell_by, list_versions"
)

// FieldNames returns the names of a definition's fields.
func FieldNames() (names []string) {
	for _, field := range fields {
		names = append(names, field.Tag.Get("json"))
	}
	return names
}

// Field returns the field of that name, which can be set.
func (d *Definition) Field(name string) (field reflect.Value, found bool) {
	i := slices.Index(FieldNames(), name)
	if i < 0 {
		return field, false
	}
	return reflect.ValueOf(d).Elem().FieldByIndex(fields[i].Index), true
}

// namedArgs fills @id, @schedule and definitionValues.
func (c *Coupon) namedArgs(ctx context.Context, tx pgx.Tx) (pgx.NamedArgs, error) {
	args := pgx.NamedArgs{"id": c.ID, "schedule": c.Schedule}
	for _, field := range fields {
		args[field.Tag.Get("json")] = reflect.ValueOf(c.Definition).FieldByIndex(field.Index).Interface()
	}
	if c.Code == "" {
		return args, nil
	}
	state, err := crypt.Pin(ctx, tx)
	if err != nil {
		return nil, err
	}
	args["code"] = state.Current().Seal(SharedColumn, c.ID, c.Code)
	return args, nil
}
