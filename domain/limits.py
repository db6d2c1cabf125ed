"""The stated limits, all far above real use."""

MIB = 1024 * 1024

MAX_FILE_BYTES = 4096 * MIB
# These two are in the measure of size.py. The gap is room for what an export adds to a chat.
MAX_DOCUMENT_SIZE = 388 * MIB
MAX_CHAT_SIZE = 384 * MIB
MAX_MESSAGE_BYTES = 32 * MIB
# That of pydantic's JSON parser, through which all input passes.
MAX_NESTING = 200
# Pairing searches the calls of one message, so their number bounds its cost.
MAX_CALLS_PER_MESSAGE = 1000
# Ids, learners and kinds are indexed, and a PostgreSQL index entry holds about 2,700 bytes.
MAX_NAME_LENGTH = 200
MAX_TITLE_LENGTH = 2000
MAX_METADATA_BYTES = 16 * 1024
MAX_PICKS = 64
# Kinds of problem, questions, and the items of each list in a kind.
MAX_ROLES = 64
MAX_PAGE_SIZE = 1000
# A page ends with the item that reaches this.
MAX_PAGE_BYTES = 4 * MIB
MAX_LEASE_SECONDS = 3600
MAX_TOKEN_SECONDS = 90 * 24 * 3600
