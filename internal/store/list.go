package store

import "strconv"

// A Position is the sort key of an item in a listing, so it stays good as other
// items come and go. The zero Position is before the first item, and is what a
// listing returns with its last page.
type Position struct {
	Number int64
	Text   string
}

// A Page asks for at most Limit items that follow a position. Limit must be positive.
type Page struct {
	After Position
	Limit int
}

// collectPage adds a LIMIT to a query, and returns a page of its rows and the After of the next page.
func collectPage[T any](
	q querier, page Page, scan func(scanner) (T, error), position func(T) Position, query string, args ...any,
) ([]T, Position, error) {
	items, err := collect(q, scan, query+` LIMIT `+placeholder(len(args)+1), append(args, page.Limit+1)...)
	items, next := cutPage(items, page, position)
	return items, next, err
}

func cutPage[T any](items []T, page Page, position func(T) Position) ([]T, Position) {
	if len(items) <= page.Limit {
		return items, Position{}
	}
	return items[:page.Limit], position(items[page.Limit-1])
}

func scanText(row scanner) (text string, err error) {
	err = row.Scan(&text)
	return text, err
}

func scanNumber(row scanner) (number int64, err error) {
	err = row.Scan(&number)
	return number, err
}

func placeholder(n int) string { return "$" + strconv.Itoa(n) }
