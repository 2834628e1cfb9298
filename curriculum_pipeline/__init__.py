"""Turns a web corpus into token shards ordered from easy to hard."""
