from cannery.cdk import query, update

book: list[str] = []


@update
def sign(message: str) -> None:
    book.append(message)


@query
def entries() -> list[str]:
    return list(book)
