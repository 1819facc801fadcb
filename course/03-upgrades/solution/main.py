from cannery.cdk import StableList, query, update

book = StableList[str]("book")


@update
def sign(message: str) -> None:
    book.append(message)


@query
def entries() -> list[str]:
    return list(book)
