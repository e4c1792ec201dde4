"""Repositories, snapshots of them, patches, build trees and archives."""
